import { expect } from 'vitest';
import { closeGate, databaseForTest, type Gate, type TestDatabase } from './gate.js';
import type { ServiceApi } from './service-api.js';

export interface GatedCopy {
  database: TestDatabase;
  gate: Gate;
  /** Stores the connection `db` and the mapping `copy`. */
  define(api: ServiceApi, mapping?: object, url?: string): Promise<void>;
  /** Waits for the run, and checks that it succeeded and that the target holds each row once. */
  expectCopied(api: ServiceApi, runId: string): Promise<void>;
}

/**
 * A keyless append, which would show any row that is loaded twice. It stops at a gate: in the source just before the
 * last row, or in the target within the COMMIT. A row has about a kilobyte.
 */
export async function gatedCopy(stopIn: 'source' | 'target' | 'neither', rows = 100): Promise<GatedCopy> {
  const database = await databaseForTest();
  const gate = await closeGate(database);
  await database.query(`
    CREATE TABLE stored AS SELECT id, repeat(md5(id::text), 32) AS payload FROM generate_series(1, ${rows}) id;
    CREATE VIEW source AS SELECT *, pass_gate(${stopIn === 'source'} AND id = ${rows}) AS passed FROM stored;
    CREATE TABLE target (id int, payload text, passed boolean);
    CREATE FUNCTION stop_commit() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN PERFORM pass_gate(${stopIn === 'target'}); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER stop_commit AFTER INSERT ON target INITIALLY DEFERRED
      FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION stop_commit()`);
  const contentOf = (table: string): Promise<unknown> =>
    database.rows(`SELECT count(*), md5(string_agg(id || payload, '' ORDER BY id)) FROM ${table}`);

  return {
    database,
    gate,
    async define(api, mapping = {}, url = database.url) {
      await api.ok('PUT', '/connections/db', { type: 'postgres', url });
      await api.ok('PUT', '/mappings/copy', {
        source: { connection: 'db', table: 'source' },
        target: { connection: 'db', table: 'target' },
        load: 'append',
        ...mapping,
      });
    },
    async expectCopied(api, runId) {
      expect(await api.ended(runId)).toMatchObject({
        status: 'succeeded',
        error: null,
        rows: { read: rows, inserted: rows },
      });
      expect(await contentOf('target')).toEqual(await contentOf('stored'));
      const workTables = `SELECT relname FROM pg_class WHERE relname ~ '^_millrace_w_${runId.replaceAll('-', '')}'`;
      expect(await database.rows(workTables)).toEqual([]);
    },
  };
}
