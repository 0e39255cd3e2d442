import { randomUUID } from 'node:crypto';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { type Dispatcher, type Job, type JobControl, roleOf, type StepResults, type WorkerRole } from '#engine';
import { MillraceError } from '#model';
import { Ticker } from '../ticker.js';
import { type JobUpdate, JobQueue } from './job-queue.js';
import type { JobOutcome } from './queue-consumer.js';

interface Delivery {
  role: WorkerRole;
  /** Resolves once the attempt to add the job has ended, whether or not it succeeded. */
  added: Promise<void>;
  /**
   * Receives the job's updates, or null if the job has vanished. It is unset once nobody waits for the job, which then
   * only needs to be removed.
   */
  onUpdate?: (update: JobUpdate | null) => void;
}

/** Sends jobs to workers through the queue. Events report outcomes quickly, and polling catches any lost event. */
@Injectable()
export class QueueDispatcher implements Dispatcher, OnModuleInit, OnModuleDestroy {
  private readonly deliveries = new Map<string, Delivery>();
  private readonly poller: Ticker;

  constructor(private readonly queue: JobQueue) {
    const { leaseMs, reportError } = queue.connection;
    this.poller = new Ticker(leaseMs / 3, () => this.pollAll(), reportError);
  }

  async onModuleInit(): Promise<void> {
    await this.queue.subscribe((id, update) => this.deliveries.get(id)?.onUpdate?.(update));
    this.poller.start();
  }

  async onModuleDestroy(): Promise<void> {
    await this.poller.stop();
  }

  async dispatch<J extends Job>(job: J, control: JobControl): Promise<StepResults[J['step']]> {
    for (;;) {
      control.signal.throwIfAborted();
      const outcome = await this.deliver(job, control);
      if (!outcome) continue;
      if ('error' in outcome)
        throw new MillraceError(outcome.error.code, outcome.error.message, outcome.unreachable, outcome.mapping);
      return outcome.result as StepResults[J['step']];
    }
  }

  /** Queues the job and waits for its outcome. Returns null if the job vanished or the signal aborted. */
  private deliver(job: Job, { signal, onProgress }: JobControl): Promise<JobOutcome | null> {
    const { reportError } = this.queue.connection;
    // Each attempt has its own id, so that an earlier attempt's outcome cannot be mistaken for this one's.
    const id = `${job.runId}-${job.step}-${randomUUID()}`;
    return new Promise((resolve) => {
      // A job that could not be added is found missing later, like one that Redis lost.
      const delivery: Delivery = { role: roleOf(job), added: this.queue.add(id, job).catch(reportError) };
      const end = (outcome: JobOutcome | null): void => {
        signal.removeEventListener('abort', abandon);
        delivery.onUpdate = undefined;
        this.poll(id, delivery).catch(reportError);
        resolve(outcome);
      };
      const abandon = (): void => end(null);
      delivery.onUpdate = (update) => {
        if (update?.progress) onProgress?.(update.progress);
        if (!update || update.outcome) end(update?.outcome ?? null);
      };
      signal.addEventListener('abort', abandon);
      this.deliveries.set(id, delivery);
    });
  }

  private async pollAll(): Promise<void> {
    await Promise.all([...this.deliveries].map(([id, delivery]) => this.poll(id, delivery)));
  }

  private async poll(id: string, delivery: Delivery): Promise<void> {
    await delivery.added;
    if (delivery.onUpdate) {
      const update = await this.queue.getUpdate(delivery.role, id);
      // An event may have ended the wait meanwhile.
      delivery.onUpdate?.(update);
    } else if (await this.queue.remove(delivery.role, id)) this.deliveries.delete(id);
  }
}
