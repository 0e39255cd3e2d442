import { randomUUID } from 'node:crypto';
import { itemAt, MillraceError, type ReadPlan } from '#model';
import type { Volume } from '#staging';
import { runNotes } from '../staging-layout.js';
import type { Extracted } from './job.js';
import type { PlanSteps } from './plan-steps.js';

export interface ReadOfPlan {
  steps: PlanSteps;
  read: number;
}

/** Extracts reads of one connection in one session, so that they share its snapshot and its pass over the log. */
export async function extractTogether(
  reads: ReadOfPlan[],
  onProgress: (progress: Extracted) => void,
): Promise<Extracted> {
  const planOf = ({ steps, read }: ReadOfPlan): ReadPlan => itemAt(steps.plan.reads, read);
  const first = itemAt(reads, 0);
  const volumes: (Volume | null)[] = [];
  for (const { steps, read } of reads) volumes.push(await steps.stagedVolume(read, 0));
  const missing = reads.filter((_, place) => !volumes[place]);
  if (missing.length > 0) {
    await first.steps.connections.withSource(planOf(first).connection, async (source) => {
      await source.readTogether?.(missing.map(planOf));
      if (planOf(first).snapshot !== 'shared')
        await requireFirstAttempt(first.steps, first.read, missing.length < reads.length);
      for (const [place, { steps, read }] of reads.entries()) {
        const volume = (volumes[place] ??= await steps
          .stage(source, read, 0, (soFar) => onProgress({ ...soFar, finished: { from: place, volumes: [] } }))
          .catch((error: unknown) => {
            throw MillraceError.from(error).of(steps.ownerOf(read));
          }));
        onProgress({ rows: 0, bytes: 0, finished: { from: place, volumes: [volume] } });
      }
    });
  }
  const all = volumes as Volume[];
  const total = (part: keyof Volume): number => all.reduce((sum, volume) => sum + volume[part], 0);
  return { rows: total('rows'), bytes: total('bytes'), finished: { from: 0, volumes: all } };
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
