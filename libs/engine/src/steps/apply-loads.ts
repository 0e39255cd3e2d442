import { itemAt, type LoadInput, type LoadPlan, type LoadResult, MillraceError } from '#model';
import { runNotes } from '../staging-layout.js';
import { idleResult, isIdle } from './idle-loads.js';
import type { PlanSteps } from './plan-steps.js';

export interface CommitOfPlan {
  steps: PlanSteps;
  commit: number;
}

/** Applies commits of one or more plans into one connection, in one transaction. Gives a result for each of their loads. */
export async function applyLoads(commits: CommitOfPlan[]): Promise<LoadResult[]> {
  const first = itemAt(commits, 0);
  const { plan: firstPlan, connections, staging } = first.steps;
  const commit = itemAt(firstPlan.commits, first.commit);
  const rowsByRead: number[] = [];
  const idle: LoadPlan[] = [];
  const loads: LoadPlan[] = [];
  const idleResults: (LoadResult | undefined)[] = [];
  for (const { steps, commit: index } of commits) {
    const { plan } = steps;
    const own = itemAt(plan.commits, index).loads;
    const rows = await steps.rowsByRead(own);
    // The target sees the reads of all plans as one list.
    const renumbered = (input: LoadInput): LoadInput => ({ ...input, read: rowsByRead.length + input.read });
    for (const load of own) {
      const run = commits.length > 1 ? { id: plan.runId, warnings: plan.warnings } : load.run;
      if (isIdle(load, rows)) idle.push(load);
      else loads.push({ ...load, inputs: load.inputs.map(renumbered), ledgerId: plan.runId, run });
      idleResults.push(isIdle(load, rows) ? idleResult(plan, load) : undefined);
    }
    rowsByRead.push(...rows);
  }
  const plan = commits.length > 1 ? { ...firstPlan, warnings: [] } : firstPlan;
  const notes = runNotes(staging, plan.runId, itemAt(commit.loads, 0).destination ?? 0);
  const results = await connections
    .withTarget(commit.connection, async (target) => {
      // Idle loads commit first, since an idle table is already correct whatever becomes of the others.
      await target.commitIdle?.(idle.filter(({ whenIdle }) => whenIdle === 'write state'));
      if (loads.length === 0) return [];
      const applied = { ...commit, loads, idle };
      return target.commit(plan, applied, rowsByRead, (input) => first.steps.stagedChunks(input), notes);
    })
    .catch(async (thrown: unknown) => {
      const error = MillraceError.from(thrown);
      for (const { steps, commit: index } of commits)
        await steps.noteSizes(error, itemAt(steps.plan.commits, index).loads);
      throw error.mapping === undefined && loads.length === 1 ? error.of(itemAt(loads, 0).stateKey.mapping) : error;
    });
  let next = 0;
  return idleResults.map((result) => result ?? itemAt(results, next++));
}
