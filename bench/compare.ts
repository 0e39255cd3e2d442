import { expect, test } from 'vitest';
import { millrace } from '#testing';
import { REPORT_PEAK } from './peak-memory.js';
import { createTarget, settle } from './postgres-target.js';
import { type Contender, projectFile, race, runMillrace } from './race.js';
import { addRow, showSeconds, times } from './report.js';
import { sample } from './sample.js';
import { FLAGS } from './settings.js';
import { throttled } from './throttle.js';

const DIFFERENCES = 100;
const STEP = Math.floor(FLAGS.rows / DIFFERENCES);
const THROTTLED_BYTES_PER_SECOND = 3_000_000;

/** Of ten differences, two are missing rows, two are extra and six have another value. */
const DAMAGE = `CREATE TEMPORARY TABLE picked ON COMMIT DROP AS SELECT n, n * ${STEP} AS id FROM generate_series(1, ${DIFFERENCES}) AS n;
  DELETE FROM sample WHERE id IN (SELECT id FROM picked WHERE n % 10 < 2);
  INSERT INTO sample (id) SELECT -id FROM picked WHERE n % 10 IN (2, 3);
  UPDATE sample SET amount = amount + 0.01 WHERE id IN (SELECT id FROM picked WHERE n % 10 > 3)`;

test.each([
  { line: 'Local', bytesPerSecond: undefined },
  { line: `${THROTTLED_BYTES_PER_SECOND / 1e6} MB/s for each connection`, bytesPerSecond: THROTTLED_BYTES_PER_SECOND },
])('compare first, beside a refresh: $line', async ({ line, bytesPerSecond }) => {
  const source = await sample();
  const from = bytesPerSecond === undefined ? source : await throttled(source.url, bytesPerSecond);
  const [mirrored, refreshed] = [await createTarget(), await createTarget()];
  for (const target of [mirrored, refreshed]) {
    await runMillrace(['run', await projectFile(source, target)]);
    await target.query('VACUUM ANALYZE sample');
  }
  const comparing = await projectFile(from, mirrored, { load: 'mirror', options: { compareFirst: true } });
  const refreshing = await projectFile(from, refreshed);
  let read = 0;
  const own: Contender = {
    async before() {
      await mirrored.query(DAMAGE);
      await settle(mirrored);
    },
    async run() {
      const { stdout, stderr } = await millrace(['run', comparing, '--json'], { env: REPORT_PEAK });
      const run = JSON.parse(stdout) as { rows: { read: number } };
      expect(run).toMatchObject({ status: 'succeeded', rows: { inserted: 20, updated: 60, deleted: 20 } });
      read = run.rows.read;
      return stderr;
    },
    check: () => source.expectCopy(mirrored),
  };
  const baseline: Contender = {
    before: () => settle(refreshed),
    run: () => runMillrace(['run', refreshing]),
    check: () => source.expectCopy(refreshed),
  };
  const [compared, refresh] = await race([own, baseline]);
  addRow(`${DIFFERENCES} differences in ${FLAGS.rows.toLocaleString('en')} rows`, {
    'Line to the source': line,
    'Compared first, s': showSeconds(compared),
    'Refresh, s': showSeconds(refresh),
    Ratio: times(compared.seconds / refresh.seconds),
    'Rows read': String(read),
    'Peak MB': String(compared.peakMb),
  });
});
