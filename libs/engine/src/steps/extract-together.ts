import { randomUUID } from 'node:crypto';
import { ChangesUnknown, itemAt, MillraceError, type ReadPlan, type Source } from '#model';
import type { Volume } from '#staging';
import { runNotes } from '../staging-layout.js';
import type { Extracted } from './job.js';
import type { PlanSteps } from './plan-steps.js';
import { noteUnknownChanges } from './unknown-changes.js';

export interface ReadOfPlan {
  steps: PlanSteps;
  read: number;
}

/** Extracts reads of one connection in one session, so that they share its snapshot and its pass over the log. */
export async function extractTogether(
  reads: ReadOfPlan[],
  onProgress: (progress: Extracted) => void,
): Promise<Extracted> {
  const first = itemAt(reads, 0);
  const volumes: (Volume | null)[] = [];
  for (const { steps, read } of reads) volumes.push(await steps.stagedVolume(read, 0));
  const missing = reads.filter((_, place) => !volumes[place]);
  if (missing.length > 0) {
    await first.steps.connections.withSource(planOf(first).connection, async (source) => {
      await source.readTogether?.(missing.map(planOf));
      if (planOf(first).snapshot !== 'shared')
        await requireFirstAttempt(first.steps, first.read, missing.length < reads.length);
      await stageInTurn(source, reads, volumes, onProgress);
    });
  }
  const all = volumes as Volume[];
  const total = (part: keyof Volume): number => all.reduce((sum, volume) => sum + volume[part], 0);
  return { rows: total('rows'), bytes: total('bytes'), finished: { from: 0, volumes: all } };
}

/** Stages the reads that have no volume yet, and fills in their volumes. */
async function stageInTurn(
  source: Source,
  reads: ReadOfPlan[],
  volumes: (Volume | null)[],
  onProgress: (progress: Extracted) => void,
): Promise<void> {
  let unknown: MillraceError | undefined;
  for (const [place, { steps, read }] of reads.entries()) {
    // Only the log is still read once a new plan is certain, so that this plan finds all tables that need comparing.
    if (unknown && planOf({ steps, read }).log !== 'changes') continue;
    try {
      const report = (soFar: Extracted): void => onProgress({ ...soFar, finished: { from: place, volumes: [] } });
      const volume = (volumes[place] ??= await steps.stage(source, read, 0, report));
      onProgress({ rows: 0, bytes: 0, finished: { from: place, volumes: [volume] } });
    } catch (error) {
      const failure = MillraceError.from(error).of(steps.ownerOf(read));
      if (!(error instanceof ChangesUnknown)) throw failure;
      unknown ??= failure;
      if (!error.reload.isLost) continue;
      // The pass over the log has broken off, so the tables that share it would seem to have no changes.
      for (const other of reads.slice(place + 1).filter((one) => planOf(one).log === 'changes')) {
        await noteUnknownChanges(other.steps.staging, other.steps.plan, other.read, error.reload);
      }
      break;
    }
  }
  if (unknown) throw unknown;
}

function planOf({ steps, read }: ReadOfPlan): ReadPlan {
  return itemAt(steps.plan.reads, read);
}

/**
 * Fails unless this is the first attempt. A second one has another snapshot, whose chunks must not be mixed with the
 * first's.
 */
async function requireFirstAttempt({ plan, staging }: PlanSteps, read: number, hasChunks: boolean): Promise<void> {
  const [notes, name, attempt] = [runNotes(staging, plan.runId, 0), `extraction-${plan.id}-${read}`, randomUUID()];
  await notes.writeOnce(name, attempt);
  if (hasChunks || (await notes.read(name)) !== attempt) {
    throw new MillraceError('plan_outdated', 'the session whose snapshot the tables share was lost');
  }
}
