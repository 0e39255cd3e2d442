import type { MigrationInterface, QueryRunner } from 'typeorm';

export class AddFollowing implements MigrationInterface {
  readonly name = 'AddFollowing1700000010000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE _millrace_service_runs ADD kind text;
      ALTER TABLE _millrace_service_schedules
        DROP CONSTRAINT _millrace_service_schedules_pkey, ADD PRIMARY KEY (name, kind);
      CREATE TABLE _millrace_service_follows (
        mapping text COLLATE "C" PRIMARY KEY REFERENCES _millrace_service_mappings ON DELETE CASCADE,
        revision integer NOT NULL DEFAULT 1,
        interval_seconds integer NOT NULL,
        paused boolean NOT NULL DEFAULT false,
        worker text,
        lease_token uuid,
        lease_expires_at timestamptz,
        status json,
        failing boolean NOT NULL DEFAULT false,
        created_at timestamptz NOT NULL DEFAULT now(),
        current_at timestamptz
      );
      CREATE TABLE _millrace_service_follow_workers (
        id uuid PRIMARY KEY,
        expires_at timestamptz NOT NULL
      );
      CREATE TABLE _millrace_service_follow_stops (
        id uuid PRIMARY KEY,
        mappings text[] NOT NULL,
        expires_at timestamptz NOT NULL
      );
      CREATE TABLE _millrace_service_follow_rows (
        hour timestamptz PRIMARY KEY,
        rows bigint NOT NULL
      );
      CREATE TABLE _millrace_service_verifications (
        mapping text COLLATE "C" PRIMARY KEY REFERENCES _millrace_service_mappings ON DELETE CASCADE,
        result text NOT NULL,
        differing_rows bigint NOT NULL,
        finished_at timestamptz NOT NULL
      );
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE _millrace_service_verifications, _millrace_service_follow_rows, _millrace_service_follow_stops,
        _millrace_service_follow_workers, _millrace_service_follows;
      DELETE FROM _millrace_service_schedules WHERE kind = 'verify';
      DELETE FROM _millrace_service_runs WHERE kind = 'verify';
      ALTER TABLE _millrace_service_schedules DROP CONSTRAINT _millrace_service_schedules_pkey, ADD PRIMARY KEY (name);
      ALTER TABLE _millrace_service_runs DROP kind;
    `);
  }
}
