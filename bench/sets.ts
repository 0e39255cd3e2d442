import { describe, expect, onTestFinished, test } from 'vitest';
import type { TestDatabase } from '../tests/support/harness/create-postgres.js';
import { createTarget, settle } from './postgres-target.js';
import { type Contender, projectFile, race, runMillrace } from './race.js';
import { addRow, showSeconds, times } from './report.js';
import { DEFINITIONS, fingerprint, NAMES, sampleRows } from './sample.js';
import { FLAGS } from './settings.js';

const CHANGES = Math.ceil(FLAGS.rows / 2000) * 1000;
const LOGGED_TABLES = Math.ceil(FLAGS.tables / 2);
const MANY_TABLES = FLAGS.tables * 10;
const MAX_CONNECTIONS = 4;
const WILDCARD = { source: { connection: 'from', table: '*' }, extractors: 1 };

function tableNames(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `t${index}`);
}

/** A hundred at a time, since a query over thousands would need more locks than the server has. */
async function expectCopies(source: TestDatabase, target: TestDatabase, tables: string[]): Promise<void> {
  for (let start = 0; start < tables.length; start += 100) {
    const selects = tables.slice(start, start + 100).map((table) => `SELECT ${NAMES} FROM ${table}`);
    const all = `(${selects.join(' UNION ALL ')}) AS every`;
    expect(await fingerprint(target, all)).toEqual(await fingerprint(source, all));
  }
}

/** Each round logs the same number of inserts, in as many transactions, spread over these tables. */
async function drainOf(tables: string[]): Promise<Contender> {
  const [source, target] = [await createTarget(), await createTarget()];
  await source.query(tables.map((table) => `CREATE TABLE ${table} (${DEFINITIONS}, PRIMARY KEY (id))`).join(';'));
  const project = await projectFile(source, target, { ...WILDCARD, load: 'cdc' });
  await runMillrace(['run', project]);
  const step = Math.ceil(CHANGES / LOGGED_TABLES);
  let inserted = 0;
  return {
    async before() {
      for (let turn = 0; turn < LOGGED_TABLES; turn++) {
        await source.query(
          `INSERT INTO ${tables[turn % tables.length]} ${sampleRows(inserted + 1, (inserted += step))}`,
        );
      }
      await source.query('VACUUM ANALYZE');
      await target.query('VACUUM ANALYZE');
      await settle(target);
    },
    run: () => runMillrace(['run', project]),
    check: () => expectCopies(source, target, tables),
  };
}

describe('sets', () => {
  test('of tables that share a log', async () => {
    // One after the other, or each would also have to get past the other's log.
    const [one] = await race([await drainOf(tableNames(1))]);
    const [many] = await race([await drainOf(tableNames(LOGGED_TABLES))]);
    addRow(`Draining ${CHANGES.toLocaleString('en')} inserts`, {
      'One table, s': showSeconds(one),
      [`${LOGGED_TABLES} tables, s`]: showSeconds(many),
      Ratio: times(many.seconds / one.seconds),
      'Peak MB': String(many.peakMb),
    });
  });

  test('of many tables', async () => {
    const [source, target, tables] = [await createTarget(), await createTarget(), tableNames(MANY_TABLES)];
    for (const [index, table] of tables.entries()) {
      await source.query(
        `CREATE TABLE ${table} AS ${sampleRows(index + 1, index + 10)}; ALTER TABLE ${table} ADD PRIMARY KEY (id)`,
      );
    }
    const limited = ({ url }: TestDatabase): { url: string; maxConnections: number } => ({
      url,
      maxConnections: MAX_CONNECTIONS,
    });
    const settings = { ...WILDCARD, load: 'incremental_upsert', incremental: { column: 'updated_at' } };
    const project = await projectFile(limited(source), limited(target), settings);
    const most = { sessions: 0, locks: 0 };
    const watch = setInterval(() => {
      const sessions =
        "SELECT count(*) AS n FROM pg_stat_activity WHERE application_name LIKE 'millrace%' GROUP BY datname";
      void source.rows(`SELECT (SELECT max(n) FROM (${sessions}) s), count(*) FROM pg_locks`).then((rows) => {
        const [open, locks] = rows[0] ?? [];
        most.sessions = Math.max(most.sessions, Number(open));
        most.locks = Math.max(most.locks, Number(locks));
      });
    }, 1000);
    onTestFinished(() => clearInterval(watch));
    const run: Contender = {
      run: () => runMillrace(['run', project]),
      check: () => expectCopies(source, target, tables),
    };
    const [first, idle] = await race([run, run], 1);
    addRow(`${MANY_TABLES.toLocaleString('en')} tables of 10 rows, with maxConnections ${MAX_CONNECTIONS}`, {
      'First load, s': showSeconds(first),
      'Nothing new, s': showSeconds(idle),
      'Peak MB': String(Math.max(first.peakMb, idle.peakMb)),
      'Most sessions': String(most.sessions),
      'Most locks': String(most.locks),
    });
  });
});
