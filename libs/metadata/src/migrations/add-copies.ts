import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Adds copies with their cutovers, the history of followers, and the results of comparisons that were asked for. */
export class AddCopies implements MigrationInterface {
  readonly name = 'AddCopies1700000013000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE _millrace_service_copies (
        mapping text COLLATE "C" PRIMARY KEY REFERENCES _millrace_service_mappings ON DELETE CASCADE,
        not_carried json NOT NULL DEFAULT '[]',
        cutover json,
        cut_over_at timestamptz,
        lease_token uuid,
        lease_expires_at timestamptz
      );
      CREATE TABLE _millrace_service_follow_samples (
        mapping text COLLATE "C" REFERENCES _millrace_service_mappings ON DELETE CASCADE,
        at timestamptz,
        lag_seconds float8 NOT NULL,
        lease_token uuid,
        lease_expires_at timestamptz,
        changes float8,
        PRIMARY KEY (mapping, at)
      );
      CREATE TABLE _millrace_service_comparisons (
        mapping text COLLATE "C" PRIMARY KEY REFERENCES _millrace_service_mappings ON DELETE CASCADE,
        result text NOT NULL,
        differing_rows bigint NOT NULL,
        finished_at timestamptz NOT NULL
      );
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(
      'DROP TABLE _millrace_service_comparisons, _millrace_service_follow_samples, _millrace_service_copies',
    );
  }
}
