import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startMillrace } from '#testing';
import type { TestDatabase } from '../tests/support/harness/create-postgres.js';
import { type Delivery, functionsFor, Traffic } from './follow-traffic.js';
import { peakMegabytes, REPORT_PEAK } from './peak-memory.js';
import { createTarget, settle } from './postgres-target.js';
import { projectFile, runMillrace } from './race.js';
import { addRow } from './report.js';
import { DEFINITIONS, fingerprint, NAMES, sampleRows } from './sample.js';
import { FLAGS } from './settings.js';

/** With `ticks`, these are 50. */
const TABLES = Array.from({ length: 49 }, (_, index) => `t${index}`);
const ROWS_EACH = Math.ceil(FLAGS.rows / 100);
const WILDCARD = { source: { connection: 'from', table: '*' }, load: 'cdc', options: { onDelete: 'delete' } };
const CLOCK_TICKS_PER_SECOND = 100;

/** A `millrace run --follow` that has loaded its tables. Its use of the machine is read from Linux's /proc. */
class Following {
  private constructor(private readonly process: ReturnType<typeof startMillrace>) {}

  static async start(source: TestDatabase, target: TestDatabase): Promise<Following> {
    const project = await projectFile(source, target, WILDCARD);
    await runMillrace(['run', project]);
    for (const database of [source, target]) await database.query('VACUUM ANALYZE');
    await settle(target);
    const process = startMillrace(['run', project, '--follow'], { env: REPORT_PEAK });
    onTestFinished(() => process.stop());
    const reading = 'SELECT 1 FROM pg_replication_slots WHERE temporary AND database = current_database()';
    while ((await source.rows(reading)).length === 0) await sleep(100);
    return new Following(process);
  }

  async cpuSeconds(): Promise<number> {
    const fields = (await readFile(`/proc/${this.process.pid}/stat`, 'utf8')).split(') ')[1]?.split(' ') ?? [];
    return (Number(fields[11]) + Number(fields[12])) / CLOCK_TICKS_PER_SECOND;
  }

  async megabytes(): Promise<number> {
    const status = await readFile(`/proc/${this.process.pid}/status`, 'utf8');
    return Math.round((Number(/VmRSS:\s+(\d+)/.exec(status)?.[1]) * 1024) / 1e6);
  }

  /** Returns its peak memory in megabytes. */
  async stop(): Promise<number> {
    await this.process.stop();
    expect(this.process.output()).not.toMatch(/warning|error|✓/);
    expect((await this.process.exited).code).toBe(0);
    return peakMegabytes(this.process.output());
  }
}

async function followFiftyTables(): Promise<
  { following: Following; traffic: Traffic } & Record<'source' | 'target', TestDatabase>
> {
  const [source, target] = [await createTarget(), await createTarget()];
  await source.query('CREATE TABLE ticks (id int PRIMARY KEY); INSERT INTO ticks VALUES (0)');
  for (const table of TABLES) {
    await source.query(
      `CREATE TABLE ${table} (${DEFINITIONS}, PRIMARY KEY (id)); INSERT INTO ${table} ${sampleRows(1, ROWS_EACH)}; ${functionsFor(table)}`,
    );
  }
  const traffic = new Traffic(source.url, target.url, TABLES, ROWS_EACH);
  return { source, target, traffic, following: await Following.start(source, target) };
}

function delayAt(share: number, deliveries: Delivery[]): string {
  const delays = deliveries.map(({ delay }) => delay).sort((a, b) => a - b);
  return (delays[Math.floor(share * (delays.length - 1))] ?? NaN).toFixed(2);
}

describe('follow', () => {
  test.each([
    { rate: 1000, seconds: Math.ceil(FLAGS.seconds / 5) },
    { rate: 20_000, seconds: FLAGS.seconds },
  ])('at $rate changes a second', async ({ rate, seconds }) => {
    const { source, target, traffic, following } = await followFiftyTables();
    const memory: number[] = [];
    const sampling = setInterval(() => void following.megabytes().then((now) => memory.push(now)), seconds * 200);
    const cpuBefore = await following.cpuSeconds();
    const { deliveries, changesPerSecond } = await traffic.run(rate, seconds).finally(() => clearInterval(sampling));
    const cpu = (await following.cpuSeconds()) - cpuBefore;
    const fifth = deliveries.length / 5;
    addRow('Following 50 tables', {
      'Changes a second': Math.round(changesPerSecond).toLocaleString('en'),
      Seconds: String(seconds),
      'Median, s': delayAt(0.5, deliveries),
      '99%, s': delayAt(0.99, deliveries),
      'Median of each fifth, s': [0, 1, 2, 3, 4]
        .map((at) => delayAt(0.5, deliveries.slice(at * fifth, (at + 1) * fifth)))
        .join(', '),
      'Share of a core': `${Math.round((cpu / seconds) * 100)}%`,
      'MB after each fifth': memory.slice(0, 5).join(', '),
      'Peak MB': String(await following.stop()),
    });
    const all = `(${TABLES.map((table) => `SELECT ${NAMES} FROM ${table}`).join(' UNION ALL ')}) AS every`;
    expect(await fingerprint(target, all)).toEqual(await fingerprint(source, all));
  });

  test('idle', async () => {
    const { target, traffic, following } = await followFiftyTables();
    const seconds = Math.ceil(FLAGS.seconds / 5);
    await traffic.run(1000, 1);
    await sleep(1000);
    // Any write gives a row the id of its transaction.
    const versions = ['_millrace_state', '_millrace_work', '_millrace_ledger', 'pg_class', 'ticks', ...TABLES].map(
      (table) => `SELECT '${table}', count(*), sum(xmin::text::bigint) FROM ${table}`,
    );
    const [before, cpuBefore] = [await target.rows(versions.join(' UNION ALL ')), await following.cpuSeconds()];
    await sleep(seconds * 1000);
    const [cpu, after] = [(await following.cpuSeconds()) - cpuBefore, await target.rows(versions.join(' UNION ALL '))];
    addRow('Following 50 idle tables', {
      Seconds: String(seconds),
      'Share of a core': `${((cpu / seconds) * 100).toFixed(2)}%`,
      'Tables written': String(after.filter((row) => !before.map(String).includes(String(row))).length),
      'Peak MB': String(await following.stop()),
    });
  });

  test.each([FLAGS.rows / 2, FLAGS.rows * 5])('one transaction of %i rows', async (rows) => {
    const [source, target] = [await createTarget(), await createTarget()];
    await source.query("CREATE TABLE large (id int PRIMARY KEY, name text); INSERT INTO large VALUES (0, '')");
    const following = await Following.start(source, target);
    await source.query(`INSERT INTO large SELECT g, 'row ' || g FROM generate_series(1, ${Math.ceil(rows)}) AS g`);
    const start = performance.now();
    while ((await target.rows('SELECT 1 FROM large WHERE id = 1')).length === 0) await sleep(500);
    addRow('Following one transaction', {
      Rows: rows.toLocaleString('en'),
      Seconds: ((performance.now() - start) / 1000).toFixed(1),
      'Peak MB': String(await following.stop()),
    });
    const sums = 'SELECT count(*), sum(id), sum(hashtext(name)) FROM large';
    expect(await target.rows(sums)).toEqual(await source.rows(sums));
  });
});
