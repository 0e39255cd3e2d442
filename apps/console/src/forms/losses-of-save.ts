import { api, bodyOf } from '../api/client';
import type { Workflow } from '../api/types';
import { newBypasses } from '../mappings/model/mask-bypasses';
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
  const masks = kind === 'mapping' ? lostMasks(value, stored) : [];
  return [...(await lostRows(kind, value, stored)), ...masks];
}

function lostMasks(value: Fields, stored: Fields = {}): Loss[] {
  const mapping = textIn(stored, 'name') ?? textIn(value, 'name') ?? 'This mapping';
  const title = 'Load the raw values?';
  const unmasked = unmaskedColumns(stored, value);
  const bypasses = newBypasses(stored, value).filter(({ masked }) => !unmasked.includes(masked));
  return [
    ...unmasked.map((column) => ({
      mapping,
      text: `no longer masks ${column}, so its next run may load the raw values.`,
      words: { title, verb: 'Save without the mask' },
    })),
    ...bypasses.map(({ masked, column }) => ({
      mapping,
      text: `makes ${column}, which has no mask, from the raw values behind the mask of ${masked}.`,
      words: { title, verb: 'Save without the mask' },
    })),
  ];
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
