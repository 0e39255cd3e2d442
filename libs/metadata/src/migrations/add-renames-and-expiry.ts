import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Adds renames, the expiry of tokens, pauses of schedules and summaries in the audit log. */
export class AddRenamesAndExpiry implements MigrationInterface {
  readonly name = 'AddRenamesAndExpiry1700000012000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE _millrace_service_tokens ADD expires_at timestamptz;
      ALTER TABLE _millrace_service_audit ADD summary text;
      ALTER TABLE _millrace_service_schedules ADD paused boolean NOT NULL DEFAULT false;
      ALTER TABLE _millrace_service_runs ADD ran_as text, ADD of_deleted boolean NOT NULL DEFAULT false;
      CREATE TABLE _millrace_service_renames (
        old_name text COLLATE "C" PRIMARY KEY,
        new_name text COLLATE "C" NOT NULL,
        is_done boolean NOT NULL DEFAULT false
      );
    `);
  }

  /** The earlier release knows no expiry, so a token that has one is revoked. */
  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE _millrace_service_renames;
      ALTER TABLE _millrace_service_runs DROP ran_as, DROP of_deleted;
      ALTER TABLE _millrace_service_schedules DROP paused;
      ALTER TABLE _millrace_service_audit DROP summary;
      UPDATE _millrace_service_tokens SET revoked_at = coalesce(revoked_at, now()) WHERE expires_at IS NOT NULL;
      ALTER TABLE _millrace_service_tokens DROP expires_at;
    `);
  }
}
