import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { hasEnded, itemAt, type Run } from '#model';
import { createPostgres } from '#testing';
import { Cluster } from '../support/cluster.js';
import type { Reply, ServiceApi } from '../support/service-api.js';

const MAPPINGS = 100;
const RUNS_OF_EACH = 5;
const ROWS = 1000;
const PROBE_EVERY_MS = 100;
const GIVE_UP_AFTER_MS = 30 * 60_000;
const CONFLICT = 409;

/** Times requests, and fails on any answer but a success or a 409. */
class TimedClient {
  private readonly times = new Map<string, number[]>();

  constructor(private readonly api: ServiceApi) {}

  async call(label: string, method: string, path: string): Promise<Reply> {
    const start = performance.now();
    const reply = await this.api.call(method, path);
    if (!this.times.has(label)) this.times.set(label, []);
    this.times.get(label)?.push(performance.now() - start);
    if (reply.status !== CONFLICT) expect(reply.status, JSON.stringify(reply.body)).toBeLessThan(300);
    return reply;
  }

  /** A mapping runs once at a time, so whoever is refused waits for the run in the way and asks again. */
  async run(mapping: string): Promise<Run> {
    for (let label = 'POST a run, all at once'; ; label = 'POST a run, after a 409') {
      const reply = await this.call(label, 'POST', `/mappings/${mapping}/runs`);
      if (reply.status !== CONFLICT) return this.end((reply.body as Run).id);
      await this.end((reply.body as { runId: string }).runId);
    }
  }

  /** At a steady pace, whether or not the last request has been answered, so that a stall counts in full. */
  async probeUntil(stop: AbortSignal, path: string): Promise<void> {
    const requests: Promise<unknown>[] = [];
    for (; !stop.aborted; await sleep(PROBE_EVERY_MS)) {
      requests.push(this.call(`GET ${path}`, 'GET', path).catch((error: unknown) => expect.soft(error).toBeNull()));
    }
    await Promise.all(requests);
  }

  milliseconds(): Record<string, Record<string, number>> {
    const summary = (times: number[]): Record<string, number> => {
      const sorted = times.toSorted((a, b) => a - b);
      const at = (share: number): number => Math.round(itemAt(sorted, Math.ceil(share * sorted.length) - 1));
      return { requests: sorted.length, median: at(0.5), p95: at(0.95), p99: at(0.99), slowest: at(1) };
    };
    return Object.fromEntries([...this.times].map(([label, times]) => [label, summary(times)]));
  }

  private async end(runId: string): Promise<Run> {
    for (;;) {
      const run = (await this.api.ok('GET', `/runs/${runId}?wait=60`)) as Run;
      if (hasEnded(run.status)) return run;
    }
  }
}

test('500 runs over 100 mappings, asked for at once, each load their rows', { timeout: GIVE_UP_AFTER_MS }, async () => {
  const [cluster, database] = await Promise.all([Cluster.create(), createPostgres()]);
  onTestFinished(() => cluster.destroy().then(() => database.drop()));
  delete cluster.env.MILLRACE_LEASE_SECONDS;
  const { api } = itemAt(await cluster.startAll('orchestrator', 'extractor', 'loader'), 0);
  const names = Array.from({ length: MAPPINGS }, (_, index) => `copy_${index}`);
  await database.query(`CREATE TABLE items AS SELECT id, md5(id::text) FROM generate_series(1, ${ROWS}) id`);
  await api.ok('PUT', '/connections/db', { type: 'postgres', url: database.url });
  for (const table of names) {
    const source = { connection: 'db', table: 'items' };
    await api.ok('PUT', `/mappings/${table}`, { source, target: { connection: 'db', table }, load: 'append' });
  }

  const client = new TimedClient(api);
  const done = new AbortController();
  const start = performance.now();
  const [runs] = await Promise.all([
    Promise.all(names.flatMap((name) => Array.from({ length: RUNS_OF_EACH }, () => client.run(name)))).finally(() =>
      done.abort(),
    ),
    client.probeUntil(done.signal, '/runs?limit=20'),
  ]);

  console.log(`${runs.length} runs in ${Math.round((performance.now() - start) / 1000)} s. Latency in milliseconds:`);
  console.table(client.milliseconds());
  expect(runs.filter(({ status, rows }) => status !== 'succeeded' || rows.inserted !== ROWS)).toEqual([]);
  expect(new Set(runs.map(({ id }) => id)).size).toBe(MAPPINGS * RUNS_OF_EACH);
  for (const table of names) {
    const copies = `SELECT copies, count(*) FROM (SELECT count(*) copies FROM ${table} GROUP BY id, md5) t GROUP BY 1`;
    expect(await database.rows(copies), table).toEqual([[String(RUNS_OF_EACH), String(ROWS)]]);
  }
  expect(await cluster.bucket.keys()).toEqual([]);
});
