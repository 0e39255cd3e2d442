import { describe, test } from 'vitest';
import { Cluster } from '../tests/support/cluster.js';
import type { Role } from '../tests/support/service-process.js';
import type { TestDatabase } from '../tests/support/harness/create-postgres.js';
import { peakMegabytes, REPORT_PEAK } from './peak-memory.js';
import { createTarget, firstLoad } from './postgres-target.js';
import { type Contender, projectFile, race, runMillrace } from './race.js';
import { addRoute, addRow, showSeconds, times } from './report.js';
import { sample } from './sample.js';
import { FLAGS } from './settings.js';
import { throughS3Alone } from './s3-alone.js';
import { throttled } from './throttle.js';

const BYTES_PER_SECOND = 3_000_000;
const BYTES_PER_ROW = 150;

class Services {
  private constructor(
    private readonly cluster: Cluster,
    private readonly client: NodeJS.ProcessEnv,
    private readonly roles: Role[],
  ) {}

  static async start(loaderJobs = 4): Promise<Services> {
    const cluster = await Cluster.forTest({ ...REPORT_PEAK, MILLRACE_LEASE_SECONDS: '15' });
    const { url } = await cluster.start('orchestrator');
    await cluster.start('loader', { MILLRACE_CONCURRENCY: String(loaderJobs) });
    const client = { MILLRACE_SERVER_URL: url, MILLRACE_API_TOKEN: cluster.token };
    return new Services(cluster, client, ['orchestrator', 'loader']);
  }

  /** Each takes one job at a time. */
  async scaleTo(extractors: number): Promise<void> {
    while (this.roles.length - 2 < extractors) {
      await this.cluster.start('extractor', { MILLRACE_CONCURRENCY: '1' });
      this.roles.push('extractor');
    }
  }

  async firstLoad(project: string, target: TestDatabase): Promise<Contender> {
    await runMillrace(['apply', project], this.client);
    return firstLoad(target, () => runMillrace(['trigger', 'sample', '--wait'], this.client));
  }

  /** Gives the peak memory of each process. */
  async stop(): Promise<{ role?: Role; megabytes: number }[]> {
    const { processes } = this.cluster;
    await Promise.all(processes.map((started) => started.stop()));
    return processes.map((started, index) => ({ role: this.roles[index], megabytes: peakMegabytes(started.output()) }));
  }
}

test('services', async () => {
  const [source, target, services] = [await sample(), await createTarget(), await Services.start()];
  const project = await projectFile(source, target);
  await services.scaleTo(2);
  const [own, baseline, storing] = await race([
    await services.firstLoad(project, target),
    firstLoad(target, () => runMillrace(['run', project])),
    await throughS3Alone(FLAGS.rows * BYTES_PER_ROW),
  ]);
  addRow('S3 alone', { 'Writing and reading as many bytes, s': showSeconds(storing) });
  const peaks = await services.stop();
  const peakMb = Math.max(...peaks.map(({ megabytes }) => megabytes));
  addRoute('Through the services, Redis and S3', FLAGS.rows, [{ ...own, peakMb }, baseline]);
  for (const { role = '', megabytes } of peaks) addRow('Services', { Role: role, 'Peak MB': String(megabytes) });
});

describe('scale-out', () => {
  test('throttled', async () => {
    const [target, services] = [await createTarget(), await Services.start(FLAGS.extractors)];
    const source = await throttled((await sample()).url, BYTES_PER_SECOND);
    let alone: number | undefined;
    const measure = async (label: string, extractors: number, split?: object): Promise<void> => {
      await services.scaleTo(extractors);
      const project = await projectFile(source, target, { extractors, split });
      const [timing] = await race([await services.firstLoad(project, target)], 1);
      const speedUp = (alone ??= timing.seconds) / timing.seconds;
      addRow('Scale-out', {
        Extractors: String(extractors),
        Split: label,
        Seconds: showSeconds(timing),
        'Speed-up': times(speedUp),
        'Of linear': `${Math.round((speedUp / extractors) * 100)}%`,
      });
    };
    for (let extractors = 1; extractors <= FLAGS.extractors; extractors *= 2) await measure('pages', extractors);
    // Half the rows have a multiple of 8.
    const expression = 'CASE WHEN id % 2 = 0 THEN id * 8 ELSE id / 2 END';
    await measure('skewed, modulo', FLAGS.extractors, { expression });
    await measure('skewed, range', FLAGS.extractors, { expression, strategy: 'range' });
  });
});
