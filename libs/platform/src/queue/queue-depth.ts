import type { WorkerRole } from '#engine';
import type { Telemetry } from '../telemetry.js';

export const WORKER_ROLES: WorkerRole[] = ['extractor', 'loader'];

const STATES = ['waiting', 'active'] as const;

type JobCounts = Partial<Record<(typeof STATES)[number], number>>;

export interface QueueLoad extends Required<JobCounts> {
  /** The number of processes that take jobs from the queue, or null if Redis refuses to list its clients. */
  workers: number | null;
}

export interface QueueWatcher {
  loadOf(role: WorkerRole): Promise<QueueLoad>;
}

export function measureQueues(
  telemetry: Telemetry,
  count: (queue: WorkerRole) => JobCounts | Promise<JobCounts>,
): void {
  telemetry.measure('millrace_queue_jobs', 'Jobs on a queue, over all processes', ['queue', 'state'], async () => {
    const byQueue = WORKER_ROLES.map(async (queue) => {
      const counts = await count(queue);
      return STATES.map((state) => ({ labels: { queue, state }, value: counts[state] ?? 0 }));
    });
    return (await Promise.all(byQueue)).flat();
  });
}
