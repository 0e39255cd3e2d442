import type { LocalEnvironment } from '#engine';
import { MillraceError } from '#model';
import { HandOvers, makeScratchFolder, openStaging, SmallObjectsInMemory, stagingFolderOf } from '#staging';
import type { LoadedProject } from './load-project.js';

const DEFAULT_JOBS = 4;
const LOCK_PATIENCE_MS = 60_000;

/** Calls `use` with what runs in this process need, and removes their staging folder afterwards. */
export async function withLocalEnvironment<T>(
  { connectors }: LoadedProject,
  use: (environment: LocalEnvironment) => Promise<T>,
): Promise<T> {
  const concurrency = jobsSetting();
  // An S3 staging location is ignored, since it would only slow down a run in one process.
  const scratch = await makeScratchFolder(stagingFolderOf(process.env.MILLRACE_STAGING_URL));
  try {
    const store = new SmallObjectsInMemory(await openStaging(scratch.path));
    const staging = Object.assign(store, { handOvers: new HandOvers() });
    return await use({ connectors, staging, concurrency, lockPatienceMs: LOCK_PATIENCE_MS });
  } finally {
    await scratch.remove();
  }
}

function jobsSetting(): number {
  const jobs = Number(process.env.MILLRACE_CONCURRENCY || DEFAULT_JOBS);
  if (Number.isInteger(jobs) && jobs >= 1) return jobs;
  throw new MillraceError('invalid_config', 'MILLRACE_CONCURRENCY must be a whole number, 1 or more');
}
