import { type ErrorCode, itemAt, type MillraceError, type Plan, type TargetInspection } from '#model';
import type { StagingStore } from '#staging';
import { stagedPartition } from '../staging-layout.js';

/** Beside the passing faults, those that are mended without touching a row or a table. */
const MENDED_OUTSIDE: ErrorCode[] = ['disk_full', 'out_of_memory', 'permission_denied'];

/** Whether a retry could go on from what the plan has staged. After any other fault, the rows may be to blame. */
export async function isWorthResuming(plan: Plan, error: MillraceError, staging: StagingStore): Promise<boolean> {
  if (error.remedy !== 'retry' && error.remedy !== 'wait' && !MENDED_OUTSIDE.includes(error.code)) return false;
  for (const [read, { partitions }] of plan.reads.entries()) {
    for (const partition of partitions.keys()) {
      if (await stagedPartition(staging, plan, read, partition).findManifest()) return true;
    }
  }
  return false;
}

/** A plan from before another run, or before the state was set, could never be applied. */
export function isCurrent(plan: Plan, targets: TargetInspection[]): boolean {
  return plan.commits
    .flatMap(({ loads, landsOnly }) => (landsOnly ? [] : loads))
    .every(({ stateKey, expectedVersion, destination = 0 }) => {
      const { states, committed } = itemAt(targets, destination);
      return (
        committed !== null ||
        (states.find(({ mapping }) => mapping === stateKey.mapping)?.version ?? 0) === expectedVersion
      );
    });
}
