import { type ErrorCode, itemAt, type MillraceError, type Plan, type TargetInspection } from '#model';
import type { StagingStore } from '#staging';
import { stagedPartition } from '../staging-layout.js';

/** The errors that are not transient, but whose cause can be removed without touching a row or a table. */
const EXTERNAL_CAUSES: ErrorCode[] = ['disk_full', 'out_of_memory', 'permission_denied'];

/**
 * Whether a retry could continue from what the plan has staged. It cannot after an error that the rows may have caused.
 */
export async function isWorthResuming(plan: Plan, error: MillraceError, staging: StagingStore): Promise<boolean> {
  if (error.remedy !== 'retry' && error.remedy !== 'wait' && !EXTERNAL_CAUSES.includes(error.code)) return false;
  for (const [read, { partitions }] of plan.reads.entries()) {
    for (const partition of partitions.keys()) {
      if (await stagedPartition(staging, plan, read, partition).findManifest()) return true;
    }
  }
  return false;
}

/** Whether the targets still have the states that the plan was made for. Otherwise the plan could never be applied. */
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
