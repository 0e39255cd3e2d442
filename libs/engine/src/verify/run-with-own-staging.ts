import type { ConnectorRegistry, Plan, Run } from '#model';
import { makeScratchFolder, openStaging } from '#staging';
import { runLocally } from '../workflow/local-host.js';
import type { RunSpec } from '../run-spec.js';

export const LOCK_PATIENCE_MS = 60_000;
const CONCURRENCY = 4;

/** A run that a verification needs, in this process and with staging of its own. */
export async function runWithOwnStaging(
  definition: Omit<RunSpec, 'id'>,
  { connectors, cancel }: { connectors: ConnectorRegistry; cancel: AbortSignal },
  amendPlan?: (plan: Plan) => Plan,
): Promise<Run> {
  const scratch = await makeScratchFolder();
  try {
    const staging = await openStaging(scratch.path);
    return await runLocally(
      definition,
      { connectors, staging, lockPatienceMs: LOCK_PATIENCE_MS, concurrency: CONCURRENCY },
      { cancel, amendPlan, onProgress: () => undefined, onRetry: () => undefined },
    );
  } finally {
    await scratch.remove();
  }
}
