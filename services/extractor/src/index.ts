import { openMetadata } from '#metadata';
import { type RunningService, startWorker } from '#platform';

export function startExtractor(env: NodeJS.ProcessEnv): Promise<RunningService> {
  return startWorker('extractor', env, { openMetadata });
}
