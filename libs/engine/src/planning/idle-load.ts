import { contentOf, isSameState, type LoadPlan } from '#model';
import type { PlanFacts } from './plan-facts.js';
import { currentState } from './starting-state.js';

/**
 * Says what a load still has to do if its read has no rows. Returns undefined if it must be applied in full even then.
 */
export function whenIdle(load: LoadPlan, { mapping, target, capabilities }: PlanFacts): LoadPlan['whenIdle'] {
  const { tableChange, nextState, watch } = load;
  const stored = currentState(mapping, target);
  const changesTable =
    tableChange.kind === 'create' ||
    tableChange.add.length + tableChange.widen.length > 0 ||
    load.transform.some(({ target: column }) => column.enumChange);
  const removesRows = load.emptying !== null || load.rules.ifAbsent !== 'keep';
  const runsOwnSql = load.preSql.length + load.postSql.length > 0 || load.templates !== undefined;
  const checksTarget =
    load.failIfEmpty || Boolean(load.unmasked?.length) || (watch && watch.generation !== (stored.generation ?? 0));
  const needsSample = watch?.hasNoSample === true && !target.isEmpty;
  const dropsHashes =
    load.oldHashes === 'drop' &&
    nextState.position?.kind === 'cursor' &&
    !isSameState(nextState.position, stored.position);
  const hasWork = changesTable || removesRows || runsOwnSql || checksTarget || needsSample || dropsHashes;
  if (hasWork || stored.version === 0 || capabilities.guarantee !== 'transaction') return undefined;
  return isSameState(nextState, contentOf(stored)) ? 'skip' : 'write state';
}
