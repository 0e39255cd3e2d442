import { api, bodyOf } from '../api/client';
import type { Workflow } from '../api/types';
import { foreignLossesOf, type Loss, lossesOfForeign } from '../runs/use-loss-question';
import { type Fields, isSame } from './paths';
import type { DefinitionKind } from './replace';

/** The settings that decide which tables lose rows. */
const DECIDING = ['source', 'target', 'targets', 'load', 'incremental', 'options', 'mappings'];

function runsByItself({ follow, schedule }: Fields): boolean {
  return Boolean(follow || schedule);
}

/**
 * Finds the rows of others that would be removed once `value` is saved, by a follower or a schedule that asks nobody.
 * `stored` is what it replaces.
 */
export async function lossesOfSave(kind: DefinitionKind, value: Fields, stored?: Fields): Promise<Loss[]> {
  if (!runsByItself(value)) return [];
  if (stored && runsByItself(stored) && DECIDING.every((key) => isSame(stored[key], value[key]))) return [];
  if (kind === 'mapping')
    return lossesOfForeign(await bodyOf(api.POST('/api/v1/drafts/foreign-rows', { body: value })));
  const steps = (Array.isArray(value.mappings) ? value.mappings : []) as (Workflow['mappings'][number] | null)[];
  return foreignLossesOf(steps.flatMap((step) => step?.name ?? []));
}
