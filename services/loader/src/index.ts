import { openMetadata } from '#metadata';
import { type RunningService, startWorker } from '#platform';

export function startLoader(env: NodeJS.ProcessEnv): Promise<RunningService> {
  return startWorker('loader', env, { openMetadata });
}
