import { itemAt, type Mapping, type Plan } from '#model';
import type { Job } from '../steps/job.js';

const NOTICE_AFTER_MS = 30_000;

/** Says what a run waits for, once a step has shown no progress for a while. */
export class Waits {
  private readonly overdue = new Map<object, string>();
  private reported: string | null = null;

  /** `notify` is called with the oldest wait whenever that changes, and with null when none is left. */
  constructor(private readonly notify: (what: string | null) => void) {}

  async during<T>(what: string, action: (onProgress: () => void) => Promise<T>): Promise<T> {
    const timer = setTimeout(() => {
      this.overdue.set(timer, what);
      this.report();
    }, NOTICE_AFTER_MS).unref();
    const clear = (): void => void (this.overdue.delete(timer) && this.report());
    try {
      return await action(() => {
        timer.refresh();
        clear();
      });
    } finally {
      clearTimeout(timer);
      clear();
    }
  }

  private report(): void {
    const [oldest = null] = this.overdue.values();
    if (oldest !== this.reported) this.notify((this.reported = oldest));
  }
}

/** The connection on which a job opens its session. */
export function connectionOf(job: Job, plan: Plan | null, destinations: Mapping[]): string {
  if (job.step === 'plan' || job.step === 'find_joins') return itemAt(destinations, 0).source.connection;
  if ('connection' in job) return job.connection;
  if (job.step === 'inspect' || !plan) {
    return itemAt(destinations, ('destination' in job && job.destination) || 0).target.connection;
  }
  return ('commit' in job ? itemAt(plan.commits, job.commit) : itemAt(plan.reads, job.read)).connection;
}

const WORK: Record<Job['step'], string> = {
  inspect: 'describe the target table',
  plan: 'send all that is needed to plan the run',
  find_joins: 'list the foreign keys',
  prepare: 'create the work tables',
  extract: 'send rows',
  compare: 'compare its rows',
  ingest: 'take rows',
  early_ingest: 'take rows',
  early_apply: 'take rows',
  transform: 'run the transformation',
  apply: 'commit the load',
  finish: 'remove the work tables',
  describe_structure: 'describe its structure',
  build_structure: 'build indexes and constraints',
  bundle: 'work on several small tables',
};

/** Returns the words that follow "waiting for" in a progress message. */
export function describeWait({ step }: Job, connection: string): string {
  return `connection "${connection}" to ${WORK[step]}`;
}
