import { InjectQueue } from '@nestjs/bullmq';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Queue, QueueEvents } from 'bullmq';
import { type Job, type JobExecutor, roleOf, type WorkerRole } from '#engine';
import { MillraceError } from '#model';
import type { Volume } from '#staging';
import { Telemetry } from '../telemetry.js';
import { QueueConnection } from './queue-connection.js';
import { type JobOutcome, QueueConsumer } from './queue-consumer.js';
import { measureQueues, type QueueLoad, type QueueWatcher, WORKER_ROLES } from './queue-depth.js';

/** The progress of a queued job, or its outcome once it has ended. */
export interface JobUpdate {
  progress?: Volume;
  outcome?: JobOutcome;
}

// A dispatcher removes its own jobs. This expiry removes the jobs of a dispatcher that died.
const KEEP_ORPHANS = { age: 3600 };

/** The queues of both worker roles. Nothing outside this folder knows of BullMQ. */
@Injectable()
export class JobQueue implements QueueWatcher, OnModuleDestroy {
  private readonly queues: Record<WorkerRole, Queue<Job, JobOutcome>>;
  private readonly subscriptions: QueueEvents<JobOutcome>[] = [];

  constructor(
    @InjectQueue('extractor') extractor: Queue<Job, JobOutcome>,
    @InjectQueue('loader') loader: Queue<Job, JobOutcome>,
    readonly connection: QueueConnection,
    telemetry: Telemetry,
  ) {
    this.queues = { extractor, loader };
    for (const role of WORKER_ROLES) this.queues[role].on('error', connection.reportError);
    measureQueues(telemetry, (role) => this.queues[role].getJobCounts('waiting', 'active'));
  }

  async loadOf(role: WorkerRole): Promise<QueueLoad> {
    const queue = this.queues[role];
    const { waiting = 0, active = 0 } = await queue.getJobCounts('waiting', 'active');
    // Counting workers needs CLIENT LIST, which some hosted Redis services forbid.
    return { waiting, active, workers: await queue.getWorkersCount().catch(() => null) };
  }

  async add(id: string, job: Job): Promise<void> {
    await this.queues[roleOf(job)].add(job.step, job, {
      jobId: id,
      // A coordinator waits only briefly for its cleanup job, so that job goes to the front of the queue.
      lifo: (job.step === 'bundle' ? job.jobs[0] : job)?.step === 'finish',
      removeOnComplete: KEEP_ORPHANS,
      removeOnFail: KEEP_ORPHANS,
    });
  }

  /** Returns the job's progress or outcome, or null if the queue does not have the job. */
  async getUpdate(role: WorkerRole, id: string): Promise<JobUpdate | null> {
    const job = await this.queues[role].getJob(id);
    if (!job) return null;
    if (job.finishedOn) return { outcome: job.returnvalue ?? lost(role, job.failedReason) };
    return typeof job.progress === 'object' ? { progress: job.progress as Volume } : {};
  }

  /** Removes the job from the queue. Returns false while a worker has it locked. */
  async remove(role: WorkerRole, id: string): Promise<boolean> {
    return (await this.queues[role].remove(id)) === 1;
  }

  /** Reports updates of every job, whichever process added it. Updates can be lost, for example in an outage. */
  async subscribe(onUpdate: (id: string, update: JobUpdate) => void): Promise<void> {
    const { blockingOptions, prefix, reportError } = this.connection;
    for (const role of WORKER_ROLES) {
      const events = new QueueEvents<JobOutcome>(role, { connection: blockingOptions, prefix });
      this.subscriptions.push(events);
      events.on('error', reportError);
      events.on('progress', ({ jobId, data }) => onUpdate(jobId, { progress: data as Volume }));
      events.on('completed', ({ jobId, returnvalue }) => onUpdate(jobId, { outcome: returnvalue }));
      events.on('failed', ({ jobId, failedReason }) => onUpdate(jobId, { outcome: lost(role, failedReason) }));
      // The Redis client needs its own error listener, because it can outlive BullMQ's listeners.
      (await events.getBackend().client).on('error', reportError);
    }
  }

  consume(role: WorkerRole, concurrency: number, execute: JobExecutor): QueueConsumer {
    return new QueueConsumer(role, this.connection, concurrency, execute);
  }

  async onModuleDestroy(): Promise<void> {
    this.connection.stopReconnecting();
    await Promise.allSettled(this.subscriptions.map((events) => events.close()));
  }
}

/** A worker reports its own errors as an outcome, so BullMQ fails a job only when its workers keep disappearing. */
function lost(role: WorkerRole, reason: string): JobOutcome {
  return { error: new MillraceError('worker_lost', `the ${role} that had the job was lost (${reason})`).toJSON() };
}
