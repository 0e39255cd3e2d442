import { Inject, Injectable } from '@nestjs/common';
import { validate as isUuid, version as uuidVersion } from 'uuid';
import { listStagedRuns, removeStagedRun } from '#engine';
import { Follows, RunRecords, RunCleanup } from '#metadata';
import { hasEnded } from '#model';
import { sweepFollowerStaging, Telemetry } from '#platform';
import type { StagingStore } from '#staging';
import { type OrchestratorSettings, SETTINGS, STAGING } from '../tokens.js';
import { PeriodicTask, secondsBetweenSweeps } from './periodic-task.js';

// A run that the metadata does not know may be a `millrace run` that shares the staging location.
const KEEP_UNKNOWN_MS = 24 * 3600_000;

/** Removes chunks that were kept for a retry that never came, or that a worker wrote after its run or lease had ended. */
@Injectable()
export class StagingSweeper extends PeriodicTask {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    @Inject(STAGING) private readonly staging: StagingStore,
    private readonly records: RunRecords,
    private readonly cleanup: RunCleanup,
    private readonly follows: Follows,
    telemetry: Telemetry,
  ) {
    super('sweep staging', secondsBetweenSweeps(settings), telemetry);
  }

  protected async runOnce(): Promise<void> {
    await sweepFollowerStaging(this.staging, () => this.follows.leaseTokens());
    for (const id of (await listStagedRuns(this.staging)).filter(isRunId)) {
      await this.cleanup.expireResumable(id, this.settings.MILLRACE_RESUME_SECONDS);
      const record = await this.records.find(id);
      const unused = record
        ? hasEnded(record.run.status) && !record.resumable
        : Date.now() - timeOf(id) > KEEP_UNKNOWN_MS;
      if (unused) await removeStagedRun(this.staging, id);
    }
  }
}

function isRunId(name: string): boolean {
  return isUuid(name) && uuidVersion(name) === 7;
}

/** A UUIDv7 begins with 48 bits of milliseconds since 1970. */
function timeOf(id: string): number {
  return parseInt(id.replace('-', '').slice(0, 12), 16);
}
