import { describe, expect, test } from 'vitest';
import type { TestDatabase } from '../tests/support/harness/create-postgres.js';
import { createTarget, settle } from './postgres-target.js';
import { type Contender, projectFile, race, runMillrace, withOtherBuild } from './race.js';
import { addRoute, addRow, showSeconds, times } from './report.js';
import { createSample, DEFINITIONS, fingerprint, NAMES, sampleRows } from './sample.js';
import { FLAGS } from './settings.js';
import { psql, quoted, shell } from './shell.js';

const SMALL_TABLE_ROWS = 100;

describe('overhead', () => {
  test('incremental', async () => {
    const [source, target, theirs] = [await createSample(FLAGS.rows), await createTarget(), await createTarget()];
    await source.query('CREATE INDEX ON sample (updated_at)');
    const settings = { load: 'incremental_upsert', incremental: { column: 'updated_at' } };
    const project = await projectFile(source, target, settings);
    const theirProject = await projectFile(source, theirs, settings);
    await runMillrace(['run', project]);
    await withOtherBuild(() => runMillrace(['run', theirProject]));
    for (const into of [target, theirs]) await into.query('VACUUM ANALYZE sample');

    let round = 0;
    const since = (): string => `timestamptz '2025-01-01' + interval '${round} days'`;
    const matches = (into: TestDatabase) => async () =>
      expect(await fingerprint(into, 'sample')).toEqual(await fingerprint(source, 'sample'));
    const own: Contender = { run: () => runMillrace(['run', project]), check: matches(target) };
    const change = (): Promise<void> =>
      settle(
        source,
        `UPDATE sample SET amount = amount + 1, updated_at = ${since()} + id * interval '1 us' WHERE id % 100 = ${round}; ANALYZE sample`,
      );
    const names = NAMES.split(', ');
    const merge = `MERGE INTO sample t USING work w ON t.id = w.id
      WHEN MATCHED THEN UPDATE SET ${names.map((name) => `${name} = w.${name}`).join(', ')}, si_update_date = now()
      WHEN NOT MATCHED THEN INSERT VALUES (${names.map((name) => `w.${name}`).join(', ')}, now(), now())`;
    const pipe = (): string =>
      [
        psql(source, `COPY (SELECT * FROM sample WHERE updated_at > ${since()}) TO STDOUT (FORMAT binary)`),
        psql(
          theirs,
          `CREATE TEMP TABLE work (${DEFINITIONS})`,
          'COPY work FROM STDIN (FORMAT binary)',
          'ANALYZE work',
          merge,
        ),
      ].join(' | ');
    const [changed, baseline, idle] = await race([
      { ...own, before: () => (round++, change()) },
      { run: () => shell(pipe()), check: matches(theirs), project: theirProject },
      own,
    ]);
    addRoute(
      'Upsert of 1%, less a run with nothing new',
      FLAGS.rows / 100,
      [changed, baseline],
      FLAGS.beside ? 0 : idle.seconds,
    );
    addRow('Overhead', { Run: 'Nothing new', 'Millrace, s': showSeconds(idle), 'Baseline, s': '', Ratio: '' });
    await source.drop();
  });

  test('tables', async () => {
    const [source, target] = [await createTarget(), await createTarget()];
    const tables = Array.from({ length: FLAGS.tables }, (_, index) => `t${index}`);
    for (const [index, table] of tables.entries()) {
      const rows = sampleRows(index + 1, index + SMALL_TABLE_ROWS);
      await source.query(`CREATE TABLE ${table} AS ${rows}; ALTER TABLE ${table} ADD PRIMARY KEY (id)`);
    }
    const all = `(${tables.map((table) => `SELECT ${NAMES} FROM ${table}`).join(' UNION ALL ')}) AS every`;
    const project = await projectFile(source, target, { source: { connection: 'from', table: '*' }, extractors: 1 });
    const copy = (run: Contender['run']): Contender => ({
      before: () => settle(target, 'DROP SCHEMA public CASCADE; CREATE SCHEMA public'),
      run,
      check: async () => expect(await fingerprint(target, all)).toEqual(await fingerprint(source, all)),
    });
    const [own, baseline] = await race([
      copy(() => runMillrace(['run', project])),
      copy(() => shell(`pg_dump ${quoted(source.url)} | ${psql(target)}`)),
    ]);
    addRow('Overhead', {
      Run: `${tables.length} tables of ${SMALL_TABLE_ROWS} rows`,
      'Millrace, s': showSeconds(own),
      'Baseline, s': showSeconds(baseline),
      Ratio: times(own.seconds / baseline.seconds),
    });
  });
});
