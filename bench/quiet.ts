import { describe, expect, test } from 'vitest';
import { millrace } from '#testing';
import { releasedCommand, RELEASES } from '../tests/support/harness/released-command.js';
import { createTarget, settle } from './postgres-target.js';
import { type Contender, projectFile, race } from './race.js';
import { addRow, showSeconds, times } from './report.js';
import { FLAGS } from './settings.js';

const CASES = [
  ['Upsert, one row a second', 'incremental_upsert', 'spread'],
  ['The same, with no index on the cursor', 'incremental_upsert', 'unindexed'],
  ['Upsert, all rows at one instant', 'incremental_upsert', 'instant'],
  ['Insert, all rows at one instant', 'incremental_insert', 'instant'],
  ['Insert, by a number that the application sets', 'incremental_insert', 'id'],
] as const;

describe('quiet', () => {
  test('runs with nothing new, beside the first release', async () => {
    const released = await releasedCommand(RELEASES[1]);
    const source = await createTarget();
    const second = "timestamptz '2024-01-01' + g * interval '1 s'";
    await settle(
      source,
      `CREATE TABLE sample AS SELECT g AS id, ${second} AS spread, ${second} AS unindexed, now() AS instant FROM generate_series(1, ${FLAGS.rows}) AS g;
       ALTER TABLE sample ADD PRIMARY KEY (id); CREATE INDEX ON sample (spread); CREATE INDEX ON sample (instant)`,
    );
    await source.query('VACUUM ANALYZE sample');
    for (const [title, load, column] of CASES) {
      const targets = [await createTarget(), await createTarget()] as const;
      const loaded = async (index: 0 | 1, bin?: string): Promise<Contender> => {
        const project = await projectFile(source, targets[index], { load, incremental: { column } });
        const run = async (): Promise<string> => (await millrace(['run', project, '--json'], { bin })).stdout;
        const expectRead = async (read: number): Promise<void> =>
          expect(JSON.parse(await run())).toMatchObject({ status: 'succeeded', rows: { read } });
        await expectRead(FLAGS.rows);
        await targets[index].query('VACUUM ANALYZE sample');
        return { run: () => expectRead(0).then(() => ''), check: () => Promise.resolve() };
      };
      const [own, baseline] = await race([await loaded(0), await loaded(1, released)]);
      addRow('Nothing new', {
        Load: title,
        'Millrace, s': showSeconds(own),
        'Version 1, s': showSeconds(baseline),
        Ratio: times(own.seconds / baseline.seconds),
        'Rows in `_millrace_seen`': (await targets[0].rows('SELECT count(*) FROM _millrace_seen')).join(),
      });
      for (const target of targets) await target.drop();
    }
  });
});
