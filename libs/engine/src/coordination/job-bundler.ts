import type { LimitFunction } from 'p-limit';
import { itemAt, listsBy } from '#model';
import { inSlot } from '../in-slot.js';
import type { Dispatcher, Job, JobControl, Step, StepResults } from '../steps/job.js';

/** These jobs wait for an extract, or an extract waits for them, so they cannot take turns with it. */
const BESIDE_EXTRACT: Step[] = ['early_ingest', 'early_apply', 'compare'];

interface Waiting {
  job: Job;
  control: JobControl;
  /** The connection, if the job may share a session on it. */
  connection?: string;
  resolve: (result: StepResults[Step] | Promise<StepResults[Step]>) => void;
}

/**
 * Dispatches the jobs of runs that share one turn. Those that wait for the same step on the same connection go as one
 * bundle. If that fails, each of them is done alone, in one of the `slots`.
 */
export class JobBundler implements Dispatcher {
  private readonly waiting: Waiting[] = [];

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly slots: LimitFunction,
    private readonly sharedConnectionOf: (job: Job) => string | undefined,
  ) {}

  dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]> {
    if (BESIDE_EXTRACT.includes(job.step)) return this.dispatcher.dispatch(job, control);
    return new Promise<StepResults[Step]>((resolve) => {
      const connection = this.sharedConnectionOf(job);
      if (this.waiting.push({ job, control, connection, resolve }) === 1) setImmediate(() => this.sendWaiting());
    }) as Promise<StepResults[J['step']]>;
  }

  private sendWaiting(): void {
    const kinds = listsBy(this.waiting.splice(0), ({ job, connection }) => JSON.stringify([job.step, connection]));
    for (const alike of kinds.values()) {
      const { connection } = itemAt(alike, 0);
      if (connection === undefined || alike.length === 1) for (const one of alike) this.sendAlone(one);
      else void this.sendTogether(alike, connection);
    }
  }

  private sendAlone({ job, control, resolve }: Waiting): void {
    resolve(inSlot(this.slots, control.signal, () => this.dispatcher.dispatch(job, control)));
  }

  private async sendTogether(alike: Waiting[], connection: string): Promise<void> {
    const jobs = alike.map(({ job }) => job);
    const { step, runId } = itemAt(jobs, 0);
    const signal = AbortSignal.any(alike.map(({ control }) => control.signal));
    const send = (): Promise<StepResults['bundle']> =>
      this.dispatcher.dispatch({ step: 'bundle', runId, connection, jobs }, { signal });
    // In a first run, bundles race to make the schema and the bookkeeping tables, and all but one of them lose.
    const sendTwice = async (): Promise<StepResults['bundle']> => (await send()) ?? send();
    const results = await inSlot(this.slots, signal, step === 'prepare' ? sendTwice : send).catch(() => null);
    for (const [index, one] of alike.entries()) {
      if (results) one.resolve(results[index] as StepResults[Step]);
      else this.sendAlone(one);
    }
  }
}
