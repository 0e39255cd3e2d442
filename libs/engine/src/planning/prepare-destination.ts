import { EMPTY_STATE, loadTypeOf, MillraceError, type SourceDescription, type State } from '#model';
import { checkRunOptions } from '../check-mapping.js';
import type { Connections } from '../connections.js';
import type { Destination } from './destination.js';
import { feedRecordOf, reloadForCopy } from './feed-owner.js';
import { refuseUnclearInheritance } from './inherited-rows.js';
import { loadsRows, type Purpose } from './purpose.js';
import { refuseLostPosition, reloadForTarget } from './reload.js';
import { sourceRecordOf } from './source-record.js';
import { currentState, startingState } from './starting-state.js';

export function destinationOf(
  given: Pick<
    Destination,
    'index' | 'runId' | 'field' | 'mapping' | 'options' | 'inspection' | 'reload' | 'cannotCompare'
  >,
  connections: Connections,
  purpose: Purpose,
): Destination {
  const { options, inspection } = given;
  const mapping = connections.withNameCase(given.mapping);
  const [problem] = checkRunOptions(mapping, options);
  if (problem) throw new MillraceError('invalid_config', `${problem.path.join()} ${problem.message}`);
  const capabilities = connections.capabilities(mapping.target.connection);
  if (capabilities.fixedTables && options.recreateTarget) {
    throw new MillraceError('invalid_config', `connection "${mapping.target.connection}" cannot make a table anew`);
  }
  const madeAnew = options.recreateTarget === true || (capabilities.writesFiles && loadTypeOf(mapping).replaces);
  const target = madeAnew ? { ...inspection, columns: null, isEmpty: true } : inspection;
  const stored = { ...currentState(mapping, inspection), ...(options.recreateTarget && EMPTY_STATE) };
  const sourceAddress = connections.addressOf(mapping.source.connection);
  const destination = { ...given, mapping, sourceAddress, capabilities, target, stored };
  const isToLoad = loadsRows(purpose) && !inspection.committed;
  const found = isToLoad ? reloadForTarget(destination) : undefined;
  const reload = found?.isLost ? found : (given.reload ?? found);
  if (isToLoad) refuseLostPosition(mapping, reload);
  if (!reload || options.range) return { ...destination, reload };
  return { ...destination, reload, stored: { ...stored, position: null, reloadsUpTo: stored.position ?? undefined } };
}

/** Returns the state that the run starts from, with this run's source and feed. `source` describes the driving leaf. */
export function stateToStartFrom(destination: Destination, source: SourceDescription | null | undefined): State {
  const { mapping, inspection, options, stored, reload, sourceAddress } = destination;
  if (source) refuseUnclearInheritance(destination, source);
  const checked = options.recreateTarget || !source ? undefined : startingState(destination, source);
  return {
    ...(options.recreateTarget || reload ? stored : (checked ?? currentState(mapping, inspection))),
    source: source ? sourceRecordOf(mapping, source, sourceAddress) : undefined,
    // A repair of a copied target keeps the position, which still belongs to the original's slot.
    feed: reloadForCopy(mapping, inspection, stored) ? stored.feed : feedRecordOf(mapping, inspection),
  };
}
