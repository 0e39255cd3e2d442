import { Inject, Injectable } from '@nestjs/common';
import { History } from '#metadata';
import { Telemetry } from '#platform';
import { PeriodicTask } from '../coordination/periodic-task.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';

/** Followers report four times in a lease, so each sample has a newer report than the one before. */
export function secondsBetweenSamples({ MILLRACE_LEASE_SECONDS: lease }: OrchestratorSettings): number {
  return (lease * 2) / 3;
}

/** Records the lag and the counts of followed mappings for their charts. It asks no source. */
@Injectable()
export class FollowSampler extends PeriodicTask {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly history: History,
    telemetry: Telemetry,
  ) {
    super('record the lag of followers', secondsBetweenSamples(settings), telemetry);
  }

  protected runOnce(): Promise<void> {
    return this.history.sampleFollows(secondsBetweenSamples(this.settings));
  }
}
