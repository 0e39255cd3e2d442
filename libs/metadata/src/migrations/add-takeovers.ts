import type { MigrationInterface, QueryRunner } from 'typeorm';

export class AddTakeovers implements MigrationInterface {
  readonly name = 'AddTakeovers1700000007000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE _millrace_service_runs ADD takeovers integer NOT NULL DEFAULT 0');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE _millrace_service_runs DROP takeovers');
  }
}
