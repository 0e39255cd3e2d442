import pLimit, { type LimitFunction } from 'p-limit';
import { inSlot } from '../in-slot.js';
import {
  type Dispatcher,
  type Job,
  type JobControl,
  roleOf,
  type Step,
  type StepResults,
  type WorkerRole,
} from './job.js';

export type JobExecutor = (job: Job, control: JobControl) => Promise<StepResults[Step]>;

/** Does jobs in this process, as one extractor and one loader would. */
export class InProcessDispatcher implements Dispatcher {
  private readonly slots: Record<WorkerRole, LimitFunction>;

  constructor(
    private readonly execute: JobExecutor,
    concurrency: number,
  ) {
    this.slots = { extractor: pLimit(concurrency), loader: pLimit(concurrency) };
  }

  count(role: WorkerRole): { waiting: number; active: number } {
    return { waiting: this.slots[role].pendingCount, active: this.slots[role].activeCount };
  }

  dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]> {
    const result = inSlot(this.slots[roleOf(job)], control.signal, () => this.execute(job, control));
    return result as Promise<StepResults[J['step']]>;
  }
}
