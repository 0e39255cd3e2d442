import { expect, onTestFinished, test } from 'vitest';
import { createTarget, firstLoad, settle } from './postgres-target.js';
import { type Contender, projectFile, race, runMillrace } from './race.js';
import { addRow, showSeconds } from './report.js';
import { createSample } from './sample.js';
import { FLAGS } from './settings.js';

test('growth of one value', async () => {
  const [source, target] = [await createTarget(), await createTarget()];
  const bytes = FLAGS.rows * 150;
  await source.query(`CREATE TABLE sample AS SELECT 1 AS id, repeat('0123456789', ${bytes / 10}) AS value`);
  const project = await projectFile(source, target, { extractors: 1 });
  const hashIn = (database: typeof source): Promise<unknown> => database.rows('SELECT md5(value) FROM sample');
  const check = async (): Promise<void> => expect(await hashIn(target)).toEqual(await hashIn(source));
  const [timing] = await race([{ run: () => runMillrace(['run', project]), check }], 1);
  addRow('Growth', { Rows: `1 of ${bytes / 1e6} MB`, Seconds: showSeconds(timing), 'Peak MB': String(timing.peakMb) });
});

test('growth to ten times the rows', async () => {
  const load = async (rows: number): Promise<Contender> => {
    const [source, target] = [await createSample(rows), await createTarget()];
    onTestFinished(() => source.drop());
    const project = await projectFile(source, target);
    const check = (): Promise<void> => source.expectCopy(target).then(() => settle(target, 'DROP TABLE sample'));
    return { ...firstLoad(target, () => runMillrace(['run', project])), check };
  };
  const sizes = [FLAGS.rows, FLAGS.rows * 10] as const;
  const timings = await race([await load(sizes[0]), await load(sizes[1])]);
  for (const [index, timing] of timings.entries()) {
    const Rows = sizes[index]?.toLocaleString('en') ?? '';
    addRow('Growth', { Rows, Seconds: showSeconds(timing), 'Peak MB': String(timing.peakMb) });
  }
});
