import { Inject, Injectable } from '@nestjs/common';
import { Follows, History, RunCleanup } from '#metadata';
import { Telemetry } from '#platform';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';
import { PeriodicTask, secondsBetweenSweeps } from './periodic-task.js';

/** Deletes runs once they are older than MILLRACE_KEEP_RUNS_DAYS, and the old records of followers. */
@Injectable()
export class RecordSweeper extends PeriodicTask {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly cleanup: RunCleanup,
    private readonly follows: Follows,
    private readonly history: History,
    telemetry: Telemetry,
  ) {
    super('delete old runs', secondsBetweenSweeps(settings), telemetry);
  }

  protected async runOnce(stopping: AbortSignal): Promise<void> {
    await this.follows.prune();
    await this.history.prune();
    const days = this.settings.MILLRACE_KEEP_RUNS_DAYS;
    for (let more = days > 0; more && !stopping.aborted;) more = await this.cleanup.deleteOlderThan(days);
  }
}
