import type { MigrationInterface, QueryRunner } from 'typeorm';

// Documents are stored as json, because jsonb reorders keys and refuses \u0000. Names use the "C" collation, so that
// they sort alike in every database.
export class CreateTables implements MigrationInterface {
  readonly name = 'CreateTables1700000000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE _millrace_service_connections (
        name text COLLATE "C" PRIMARY KEY,
        sealed text NOT NULL
      );
      CREATE TABLE _millrace_service_mappings (
        name text COLLATE "C" PRIMARY KEY,
        sealed text NOT NULL,
        connections text[] NOT NULL
      );
      CREATE TABLE _millrace_service_runs (
        id uuid PRIMARY KEY,
        mapping text NOT NULL,
        status text NOT NULL,
        parent_id uuid REFERENCES _millrace_service_runs,
        is_parent boolean NOT NULL DEFAULT false,
        idempotency_key text,
        sealed_spec text NOT NULL,
        plan json,
        plan_id text,
        progress json,
        outcome json,
        cancel_requested boolean NOT NULL DEFAULT false,
        lease_token uuid,
        lease_expires_at timestamptz,
        started_at timestamptz,
        finished_at timestamptz,
        UNIQUE (mapping, idempotency_key)
      );
      CREATE UNIQUE INDEX _millrace_service_runs_unfinished ON _millrace_service_runs (mapping)
        WHERE status IN ('queued', 'running');
      CREATE INDEX _millrace_service_runs_by_mapping ON _millrace_service_runs (mapping, id);
      CREATE INDEX _millrace_service_runs_by_parent ON _millrace_service_runs (parent_id) WHERE parent_id IS NOT NULL;
      CREATE INDEX _millrace_service_runs_by_status ON _millrace_service_runs (status, id);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE _millrace_service_runs, _millrace_service_mappings, _millrace_service_connections');
  }
}
