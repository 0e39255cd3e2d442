import type { MigrationInterface, QueryRunner } from 'typeorm';

/** The coordinator of a workflow's run knows which steps wait, from their needs and the statuses of the others. */
export class DropWaiting implements MigrationInterface {
  readonly name = 'DropWaiting1700000008000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE _millrace_service_runs DROP waiting');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`ALTER TABLE _millrace_service_runs ADD waiting boolean NOT NULL DEFAULT false;
      UPDATE _millrace_service_runs SET waiting = true WHERE status = 'queued' AND needs <> '{}'`);
  }
}
