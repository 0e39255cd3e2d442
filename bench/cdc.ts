import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createMysql, tempFolder } from '#testing';
import { createTarget, settle } from './postgres-target.js';
import { type Contender, projectFile, race, runMillrace, type Timing } from './race.js';
import { addRow, showSeconds, times } from './report.js';
import { createSample, fingerprint, MYSQL_DEFINITIONS, NAMES, sampleRows } from './sample.js';
import { FLAGS } from './settings.js';
import { mysql, psql, quoted, shell } from './shell.js';

/** The table has as many rows before them. */
const CHANGES = Math.ceil(FLAGS.rows / 20) * 10;
const TRANSACTIONS = 100;
const MAPPING = { load: 'cdc', options: { onDelete: 'delete' } };

/** Of ten changes in a round, five insert, four update and one deletes. Each is of another row. */
function changesOf(round: number): string[] {
  const [before, step] = [CHANGES * (round + 1), Math.ceil(CHANGES / 2 / TRANSACTIONS)];
  return Array.from({ length: TRANSACTIONS }, (_, index) => {
    const [first, last] = [index * step + 1, Math.min((index + 1) * step, CHANGES / 2)];
    const old = `id BETWEEN ${CHANGES * round + first} AND ${CHANGES * round + last}`;
    return `BEGIN; INSERT INTO sample SELECT * FROM spare WHERE id BETWEEN ${before + first} AND ${before + last};
      UPDATE sample SET amount = amount + 1 WHERE ${old} AND id % 5 > 0; DELETE FROM sample WHERE ${old} AND id % 5 = 0; COMMIT`;
  });
}

function spareRows(): string {
  const ranges = Array.from({ length: FLAGS.rounds }, (_, round) => CHANGES * (round + 1));
  return ranges.map((before) => sampleRows(before + 1, before + CHANGES / 2)).join(' UNION ALL ');
}

function addDrain(source: string, own: Timing, baseline?: Timing): void {
  addRow(`Draining ${CHANGES.toLocaleString('en')} changes into PostgreSQL`, {
    Source: source,
    'Millrace, s': showSeconds(own),
    'pg_recvlogical, s': baseline ? showSeconds(baseline) : '',
    Ratio: baseline ? times(own.seconds / baseline.seconds) : '',
    'Changes a second': Math.round(CHANGES / own.seconds).toLocaleString('en'),
    'Peak MB': String(own.peakMb),
  });
}

test('cdc from PostgreSQL', async () => {
  const [source, target] = [await createSample(CHANGES), await createTarget()];
  onTestFinished(() => source.drop());
  await source.query(`CREATE TABLE spare AS ${spareRows()}; ALTER TABLE spare ADD PRIMARY KEY (id)`);
  const project = await projectFile(source, target, { ...MAPPING, cdc: { publication: 'sample' } });
  await runMillrace(['run', project]);
  const slot = new URL(source.url).pathname.slice(1);
  await source.query(`SELECT pg_create_logical_replication_slot('${slot}', 'pgoutput')`);
  const file = join(await tempFolder(), 'changes');
  let [round, end] = [0, ''];
  const own: Contender = {
    async before() {
      await source.query(changesOf(round++).join(';'));
      end = String(await source.rows('SELECT pg_current_wal_lsn()'));
      await source.query('VACUUM ANALYZE sample');
      await target.query('VACUUM ANALYZE sample');
      await settle(target);
    },
    run: () => runMillrace(['run', project]),
    check: async () => expect(await fingerprint(target, 'sample')).toEqual(await fingerprint(source, 'sample')),
  };
  const options = `-S ${slot} --start --no-loop -o proto_version=1 -o publication_names=sample`;
  const baseline: Contender = {
    run: () => shell(`pg_recvlogical -d ${quoted(source.url)} ${options} -E ${end} -f ${quoted(file)}`),
    check: () => shell(`test $(wc -c < ${quoted(file)}) -gt ${CHANGES * 100}`, `rm ${quoted(file)}`),
  };
  addDrain('PostgreSQL', ...(await race([own, baseline])));
});

test('cdc from MySQL', async () => {
  const [source, target] = [await createMysql(), await createTarget()];
  onTestFinished(() => source.drop());
  await source.rows(
    `CREATE TABLE sample (${MYSQL_DEFINITIONS}); CREATE TABLE spare LIKE sample; SET GLOBAL local_infile = 1`,
  );
  const values = NAMES.replace('flag', 'flag::int').replace('updated_at', 'updated_at::timestamp');
  for (const [table, rows] of Object.entries({ sample: sampleRows(1, CHANGES), spare: spareRows() })) {
    const load = `SET sql_log_bin = 0; LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE ${table} CHARACTER SET utf8mb4`;
    await shell(`${psql(target, `COPY (SELECT ${values} FROM (${rows}) made) TO STDOUT`)} | ${mysql(source, load)}`);
  }
  const project = await projectFile(source, target, MAPPING);
  await runMillrace(['run', project]);
  const sums = 'SELECT count(*), sum(id), sum(amount) FROM sample';
  let round = 0;
  const own: Contender = {
    async before() {
      await source.rows(changesOf(round++).join(';'));
      await target.query('VACUUM ANALYZE sample');
      await settle(target);
    },
    run: () => runMillrace(['run', project]),
    check: async () => expect(await target.rows(sums)).toEqual(await source.rows(sums)),
  };
  addDrain('MySQL', ...(await race([own])));
});
