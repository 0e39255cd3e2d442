import { setTimeout as sleep } from 'node:timers/promises';
import type { ServiceApi } from '../support/service-api.js';
import { RETRIES, type Tally, tallyRows } from './copies.js';
import type { Installation } from './installation.js';

/** A wildcard over so many small tables that their jobs go in bundles. They have no key, so a doubled row stays. */
export const SMALL_TABLES = 'small_tables';

const WRITE_PAUSE_MS = 300;
const TABLES = Array.from({ length: 36 }, (_, index) => `small_${index}`);

export async function defineSmallTables(api: ServiceApi, { source }: Installation): Promise<void> {
  await source.postgres.rows(TABLES.map((table) => `CREATE TABLE ${table} (id bigserial, amount int)`).join(';'));
  await api.ok('PUT', `/mappings/${SMALL_TABLES}`, {
    source: { connection: 'postgres_source', table: 'small_*' },
    target: { connection: 'postgres_target' },
    load: 'incremental_insert',
    incremental: { column: 'id' },
    options: { retries: RETRIES },
  });
}

/** Each write leaves some tables out, so that a run also has idle ones. */
export async function writeSmallTablesUntil(stop: AbortSignal, { source }: Installation): Promise<void> {
  for (let turn = 1; !stop.aborted; turn++) {
    const written = TABLES.filter((_, index) => turn % (index + 1) === 0);
    await source.postgres.rows(written.map((table) => `INSERT INTO ${table} (amount) VALUES (${turn})`).join(';'));
    await sleep(WRITE_PAUSE_MS);
  }
}

export async function tallySmallTables({ source, target }: Installation): Promise<Tally> {
  const all = TABLES.map((table) => `SELECT '${table}', id, amount FROM ${table}`).join(' UNION ALL ');
  return { ...tallyRows(await source.postgres.rows(all), await target.postgres.rows(all)), miscounted: 0 };
}
