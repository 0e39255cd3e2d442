import { api, bodyOf } from '../api/client';
import type { Workflow } from '../api/types';
import { unmaskedColumns } from '../mappings/model/masks';
import { foreignLossesOf, type Loss, lossesOfForeign } from '../runs/use-loss-question';
import { type Fields, isSame, textIn } from './paths';
import type { DefinitionKind } from './replace';

/** The settings that decide which tables lose rows. */
const DECIDING = ['source', 'target', 'targets', 'load', 'incremental', 'options', 'mappings'];

function runsByItself({ follow, schedule }: Fields): boolean {
  return Boolean(follow || schedule);
}

/** Finds what would be lost once `value` is saved. `stored` is what it replaces. */
export async function lossesOfSave(kind: DefinitionKind, value: Fields, stored?: Fields): Promise<Loss[]> {
  const masks = kind === 'mapping' && stored ? lostMasks(value, stored) : [];
  return [...(await lostRows(kind, value, stored)), ...masks];
}

function lostMasks(value: Fields, stored: Fields): Loss[] {
  return unmaskedColumns(stored, value).map((column) => ({
    mapping: textIn(stored, 'name') ?? '',
    text: `no longer masks ${column}, so its next run may load the raw values.`,
    words: { title: 'Load the raw values?', verb: 'Save without the mask' },
  }));
}

/** Finds the rows of others that would be removed by a follower or a schedule, which asks nobody. */
async function lostRows(kind: DefinitionKind, value: Fields, stored?: Fields): Promise<Loss[]> {
  if (!runsByItself(value)) return [];
  if (stored && runsByItself(stored) && DECIDING.every((key) => isSame(stored[key], value[key]))) return [];
  if (kind === 'mapping')
    return lossesOfForeign(await bodyOf(api.POST('/api/v1/drafts/foreign-rows', { body: value })));
  const steps = (Array.isArray(value.mappings) ? value.mappings : []) as (Workflow['mappings'][number] | null)[];
  return foreignLossesOf(steps.flatMap((step) => step?.name ?? []));
}
