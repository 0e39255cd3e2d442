import { itemAt, keepsPosition, type LoadPlan, type Mapping, MillraceError, rulesOf, showTableName } from '#model';
import { planComparison, type PlannedComparison } from '../compare/plan-comparison.js';
import type { Connections } from '../connections.js';
import type { PlanFacts } from '../planning/plan-facts.js';
import { planRun } from '../planning/plan-run.js';
import { newRunId } from '../run-spec.js';

/** A mapping that copies one source to one target, as it stands when `verify` begins to compare them. */
export interface VerifiedCopy extends PlannedComparison {
  facts: PlanFacts;
  /** The load that a run would make. */
  load: LoadPlan;
  /** Whether a run fetches the source's rows while it is planned, and so before a comparison could choose among them. */
  readsWhilePlanning: boolean;
}

export async function planVerification(mapping: Mapping, connections: Connections): Promise<VerifiedCopy> {
  refuseUncomparable(mapping);
  if (connections.writesFiles(mapping.target.connection)) {
    throw new MillraceError('invalid_config', 'a target that is a file cannot be verified');
  }
  if (!connections.runsSql(mapping.target.connection)) {
    throw new MillraceError('invalid_config', 'a target that is no SQL database cannot be verified');
  }
  const target = await connections.inspectTarget(mapping);
  if (!target.columns) {
    throw new MillraceError('not_found', `table ${showTableName(target.table)} does not exist; run the mapping first`);
  }
  const options = { ...mapping.options, failOnEmptySource: false };
  const unsplit = { ...mapping, extractors: 1, split: undefined, options };
  const planned = await planRun({ id: newRunId(), mapping: unsplit }, [target], connections, 'verify');
  const [facts, load] = [itemAt(planned.facts, 0), itemAt(itemAt(planned.plan.commits, 0).loads, 0)];
  const comparison = planComparison(facts, load, 'verify', connections);
  if (comparison.plan.columns.length === 0) throw new MillraceError('invalid_config', 'no column is left to compare');
  return { ...comparison, facts, load, readsWhilePlanning: connections.readsWhilePlanning(mapping.source.connection) };
}

function refuseUncomparable(mapping: Mapping): void {
  const { beforeLoad = 'keep' } = mapping.options ?? {};
  if (rulesOf(mapping).ifExists === 'delete') {
    throw new MillraceError('invalid_config', 'it deletes the rows that it reads, so its target is no copy to verify');
  }
  if (keepsPosition(mapping) && beforeLoad !== 'keep') {
    throw new MillraceError(
      'invalid_config',
      "with options.beforeLoad the target holds only the last run's rows, so it is no copy to verify",
    );
  }
}
