import pLimit, { type LimitFunction } from 'p-limit';
import type { ConnectorRegistry } from '#model';
import type { Dispatcher, Job, JobControl, StepResults } from '../steps/job.js';
import { sharedConnectionOf } from './bundling-rules.js';
import { JobBundler } from './job-bundler.js';
import type { TableRun } from './table-run.js';
import { waitForAll } from './wait-for-all.js';

/** A bundle holds the locks of all its tables, and the server has room for a few thousand locks. */
const MOST_IN_BUNDLE = 32;
/** Fewer runs than this gain too little from a bundle. */
const FEWEST_IN_BUNDLE = 3;

interface Request {
  run: TableRun;
  start(): Promise<void>;
}

/**
 * Limits how many tables of a set are worked on at once. Small tables are mostly round trips, so many of them share one
 * turn, in which their jobs are bundled. All jobs of the set pass through here for that.
 */
export class Turns implements Dispatcher {
  private readonly inTurn: LimitFunction;
  /** Limits the jobs of all runs that share turns. */
  private readonly jobSlots: LimitFunction;
  private readonly requests: Request[] = [];
  private readonly bundlers = new Map<string, JobBundler>();

  constructor(
    readonly atOnce: number,
    private readonly dispatcher: Dispatcher,
    private readonly connectors: ConnectorRegistry,
  ) {
    this.inTurn = pLimit(atOnce);
    this.jobSlots = pLimit(atOnce);
  }

  dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]> {
    return (this.bundlers.get(job.runId) ?? this.dispatcher).dispatch(job, control);
  }

  isBundled({ spec }: TableRun): boolean {
    return this.bundlers.has(spec.id);
  }

  /** Does the action for each item in a turn. If `sharingRun` gives the item's run, it may share that turn. */
  forEach<T>(
    items: T[],
    action: (item: T) => Promise<void>,
    sharingRun: (item: T) => TableRun | undefined = () => undefined,
  ): Promise<void> {
    return waitForAll(
      items.map((item) => {
        const run = sharingRun(item);
        if (!run) return this.inTurn(action, item);
        return new Promise<void>((resolve, reject) => {
          const start = (): Promise<void> => action(item).then(resolve, reject);
          if (this.requests.push({ run, start }) === 1) queueMicrotask(() => this.grantRequests());
        });
      }),
    );
  }

  /** Divides the requests evenly among a multiple of the turns, so that no turn is idle at the end. */
  private grantRequests(): void {
    const { requests, atOnce } = this;
    const even = Math.ceil(requests.length / (atOnce * Math.ceil(requests.length / (atOnce * MOST_IN_BUNDLE))));
    while (requests.length > 0) {
      const sharing = requests.splice(0, even >= FEWEST_IN_BUNDLE ? even : 1);
      void this.inTurn(() => this.share(sharing));
    }
  }

  private async share(requests: Request[]): Promise<void> {
    const runs = new Map(requests.length > 1 ? requests.map(({ run }) => [run.spec.id, run]) : []);
    const bundler = new JobBundler(this.dispatcher, this.jobSlots, (job) =>
      sharedConnectionOf(job, runs.get(job.runId) as TableRun, this.connectors),
    );
    for (const id of runs.keys()) this.bundlers.set(id, bundler);
    await Promise.all(requests.map((request) => request.start()));
    for (const id of runs.keys()) if (this.bundlers.get(id) === bundler) this.bundlers.delete(id);
  }
}
