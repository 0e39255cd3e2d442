import { Inject, Injectable } from '@nestjs/common';
import { RunCleanup } from '#metadata';
import { Telemetry } from '#platform';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';
import { PeriodicTask, secondsBetweenSweeps } from './periodic-task.js';

/** Deletes runs once they are older than MILLRACE_KEEP_RUNS_DAYS. */
@Injectable()
export class RecordSweeper extends PeriodicTask {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly cleanup: RunCleanup,
    telemetry: Telemetry,
  ) {
    super('delete old runs', secondsBetweenSweeps(settings), telemetry);
  }

  protected async runOnce(stopping: AbortSignal): Promise<void> {
    const days = this.settings.MILLRACE_KEEP_RUNS_DAYS;
    for (let more = days > 0; more && !stopping.aborted;) more = await this.cleanup.deleteOlderThan(days);
  }
}
