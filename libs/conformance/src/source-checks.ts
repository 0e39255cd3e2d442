import { listTables } from '#engine';
import { findByName, parseTableName } from '#model';
import { requireSameRows } from './compare-rows.js';
import type { TextRow } from './fixture.js';
import { firstRows, sampleRow } from './sample-rows.js';
import { TESTED, type Workbench } from './workbench.js';

type Checks = Record<string, (bench: Workbench) => Promise<void>>;

/** Puts the rows into the source, runs, and expects the copy to have just those. */
async function loadAndCompare(bench: Workbench, rows: TextRow[], settings: object, when: string): Promise<void> {
  await bench.fixture.store?.(rows);
  await bench.run(settings);
  requireSameRows(bench.fixture, rows, await bench.copied(), when);
}

export const SOURCE_CHECKS: Checks = {
  async 'connects, and lists the table'(bench) {
    const { fixture } = bench;
    await fixture.store?.([sampleRow(fixture, 0)]);
    await bench.connections().test(TESTED);
    const { schema, name } = parseTableName(fixture.table);
    const listed = await listTables(TESTED, bench.connections(), schema);
    if (!findByName(name, listed)) throw new Error(`${fixture.table} is not among the tables that it lists`);
  },

  async 'reads every row once, with every value exact'(bench) {
    await loadAndCompare(bench, firstRows(bench.fixture), {}, 'after a full refresh');
  },

  async 'reads the same with several extractors'(bench) {
    await loadAndCompare(bench, firstRows(bench.fixture), { extractors: 4 }, 'with four extractors');
  },

  async 'gives no row that has been deleted'(bench) {
    const rows = firstRows(bench.fixture);
    await loadAndCompare(bench, rows.slice(0, 20), {}, 'after a full refresh');
    await loadAndCompare(bench, rows.slice(0, 1), {}, 'after all rows but one were deleted');
    await loadAndCompare(bench, [], {}, 'after the table was emptied');
  },
};

export const CURSOR_CHECKS: Checks = {
  async 'delivers each new row once, also one at the watermark'(bench) {
    const { fixture } = bench;
    const settings = { load: 'incremental_insert', incremental: { column: fixture.cursor } };
    const rows = firstRows(fixture);
    const count = rows.length;
    await loadAndCompare(bench, rows, settings, 'after the first incremental load');
    await loadAndCompare(bench, rows, settings, 'after a load with nothing new');
    // The first added row has the same cursor as the newest row that was loaded.
    const added = [sampleRow(fixture, count, count - 1), sampleRow(fixture, count + 1)];
    await loadAndCompare(bench, [...rows, ...added], settings, 'after two rows were added');
  },

  async 'delivers a row again when it has changed'(bench) {
    const { fixture } = bench;
    const settings = { load: 'incremental_upsert', key: [fixture.key], incremental: { column: fixture.cursor } };
    const rows = firstRows(fixture);
    await loadAndCompare(bench, rows, settings, 'after the first incremental load');
    const changed = [sampleRow(fixture, 0, rows.length + 1), ...rows.slice(1)];
    await loadAndCompare(bench, changed, settings, 'after the oldest row was changed');
  },
};
