import pg from 'pg';
import { onTestFinished } from 'vitest';
import { createPostgres, waitFor } from '#testing';

export type TestDatabase = Awaited<ReturnType<typeof createPostgres>>;

export interface Gate {
  /** Waits until this many sessions stand at the gate, apart from those given, and returns their process ids. */
  reached(count?: number, except?: string[]): Promise<string[]>;
  /** Waits until none does. */
  deserted(): Promise<void>;
  open(): Promise<void>;
}

export async function databaseForTest(): Promise<TestDatabase> {
  const database = await createPostgres();
  onTestFinished(database.drop);
  return database;
}

/** Makes the function `pass_gate(stop boolean)`, which with `true` waits until the test opens the gate. */
export async function closeGate(database: TestDatabase): Promise<Gate> {
  // STABLE, so that a query which does not need its value does not call it.
  await database.query(`
    CREATE OR REPLACE FUNCTION pass_gate(stop boolean) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
    BEGIN
      IF stop THEN PERFORM pg_advisory_xact_lock_shared(77); END IF;
      RETURN true;
    END $$`);
  const keeper = new pg.Client(database.url);
  await keeper.connect();
  onTestFinished(() => keeper.end());
  await keeper.query('SELECT pg_advisory_lock(77)');

  async function waiting(): Promise<string[]> {
    const { rows } = await keeper.query(`
      SELECT pid::text FROM pg_locks JOIN pg_database d ON d.oid = database
      WHERE locktype = 'advisory' AND NOT granted AND d.datname = current_database()`);
    return rows.map(({ pid }) => pid);
  }

  return {
    reached: (count = 1, except = []) =>
      waitFor(`${count} at the gate`, async () => {
        const found = (await waiting()).filter((pid) => !except.includes(pid));
        return found.length >= count && found;
      }),
    deserted: async () => void (await waitFor('nobody at the gate', async () => (await waiting()).length === 0)),
    open: async () => void (await keeper.query('SELECT pg_advisory_unlock(77)')),
  };
}
