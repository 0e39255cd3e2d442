import { randomUUID } from 'node:crypto';
import { requireSameRows } from './compare-rows.js';
import type { TextRow } from './fixture.js';
import { firstRows } from './sample-rows.js';
import { SAMPLE, TESTED, type Workbench } from './workbench.js';

/** Loads the rows into the target under test, and expects it to have just those. */
async function loadAndCompare(bench: Workbench, rows: TextRow[], settings: object, when: string): Promise<void> {
  const { fixture } = bench;
  const target = { ...fixture.target, connection: TESTED };
  bench.sample = rows;
  await bench.run({ source: { connection: SAMPLE, table: SAMPLE }, target, ...settings });
  if (!fixture.loaded) await bench.run({ source: { connection: TESTED, table: target.table } });
  requireSameRows(fixture, rows, await (fixture.loaded?.() ?? bench.copied()), when);
}

export const TARGET_CHECKS = {
  async 'loads every value exactly, and replaces the rows in a refresh'(bench: Workbench): Promise<void> {
    const rows = firstRows(bench.fixture);
    await loadAndCompare(bench, rows, {}, 'after a full refresh');
    await loadAndCompare(bench, rows.slice(1), {}, 'after a second full refresh');
  },
};

export const STATE_CHECKS = {
  async "keeps a mapping's state, and so loads no row twice"(bench: Workbench): Promise<void> {
    const rows = firstRows(bench.fixture);
    // The mapping gets a new name, since the target may still have the state of the suite's last run.
    const name = `conformance-${randomUUID()}`;
    const settings = { name, load: 'incremental_insert', incremental: { column: bench.fixture.cursor } };
    await loadAndCompare(bench, [], {}, 'after a refresh with no rows');
    await loadAndCompare(bench, rows.slice(0, -2), settings, 'after the first incremental load');
    await loadAndCompare(bench, rows, settings, 'after two rows were added');
    await loadAndCompare(bench, rows, settings, 'after a load with nothing new');
  },
};
