import { Injectable } from '@nestjs/common';
import type { RunTree } from '#engine';
import { RunAdmissions, Schedules, type StoredSchedule } from '#metadata';
import { Telemetry, traceField } from '#platform';
import { PeriodicTask } from '../coordination/periodic-task.js';
import { Reconciler } from '../coordination/reconciler.js';
import { RunTrees } from '../runs/run-trees.js';

const POLL_INTERVAL_SECONDS = 1;

/** Starts the runs that are due. It opens no source, so a source that is down cannot delay other schedules. */
@Injectable()
export class Scheduler extends PeriodicTask {
  constructor(
    private readonly schedules: Schedules,
    private readonly trees: RunTrees,
    private readonly admissions: RunAdmissions,
    private readonly reconciler: Reconciler,
    private readonly telemetry: Telemetry,
  ) {
    super('look at the schedules', POLL_INTERVAL_SECONDS, telemetry);
  }

  protected async runOnce(stopping: AbortSignal): Promise<void> {
    for (const schedule of await this.schedules.due()) {
      if (stopping.aborted) return;
      await this.fire(schedule).catch((error: unknown) =>
        this.telemetry.log.warn({ schedule: schedule.name, error }, 'cannot start a scheduled run'),
      );
    }
  }

  private async fire(schedule: StoredSchedule): Promise<void> {
    const { name, kind, dueAt } = schedule;
    const span = this.telemetry.tracer.start(`schedule ${name}`, { kind: 'internal' });
    const tree = await this.treeOf(schedule);
    // Every orchestrator computes the same idempotency key, so only one run is created, even if a process dies before
    // it advances the schedule.
    const key = `${kind === 'verify' ? 'verify' : 'schedule'} ${dueAt.toISOString()}`;
    const admission = await this.admissions.create({ ...tree, traceparent: span.traceparent }, key);
    // The schedule stays due until the blocking run has ended.
    if ('blockedBy' in admission) return;
    const runId = admission.admitted.run.id;
    if (runId === tree.spec.id) {
      span.end({ 'millrace.run.id': runId });
      this.telemetry.log.info({ runId, ...traceField(span), schedule: name, dueAt }, 'run scheduled');
    }
    await this.schedules.advance(schedule);
    this.reconciler.wake();
  }

  private treeOf({ name, kind }: StoredSchedule): Promise<RunTree> {
    if (kind === 'verify') return this.trees.ofVerification(name);
    return kind === 'workflow' ? this.trees.ofWorkflow(name, {}) : this.trees.ofStored(name, {});
  }
}
