import { Inject, Injectable } from '@nestjs/common';
import type { Dispatcher } from '#engine';
import { RunRecords, RunCleanup } from '#metadata';
import { Telemetry } from '#platform';
import { DISPATCHER, type OrchestratorSettings, SETTINGS } from '../tokens.js';
import { PeriodicTask, secondsBetweenSweeps } from './periodic-task.js';

const SWEEP_LIMIT_MS = 60_000;

/** Cleans up after runs that ended while their target was out of reach, without waiting for another run into it. */
@Injectable()
export class WorkTableSweeper extends PeriodicTask {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    @Inject(DISPATCHER) private readonly dispatcher: Dispatcher,
    private readonly records: RunRecords,
    private readonly cleanup: RunCleanup,
    private readonly telemetry: Telemetry,
  ) {
    super('sweep work tables', secondsBetweenSweeps(settings), telemetry);
  }

  protected async runOnce(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      const runId = await this.cleanup.claimUnswept(secondsBetweenSweeps(this.settings));
      if (runId === null) return;
      await this.sweep(runId, AbortSignal.any([stopping, AbortSignal.timeout(SWEEP_LIMIT_MS)])).catch(
        (error: unknown) => this.telemetry.log.warn({ runId, error }, 'cannot sweep work tables'),
      );
    }
  }

  /** Drops the run's work tables. If a retry has meanwhile resumed the plan, it finds them closed and plans again. */
  private async sweep(runId: string, signal: AbortSignal): Promise<void> {
    const plan = await this.records.plan(runId);
    if (!plan) return;
    for (const commit of plan.commits.keys()) {
      await this.dispatcher.dispatch({ step: 'finish', runId, planId: plan.id, commit }, { signal });
    }
    await this.cleanup.markSwept(runId, plan.id);
  }
}
