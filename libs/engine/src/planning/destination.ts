import {
  EMPTY_STATE,
  loadTypeOf,
  type Mapping,
  MillraceError,
  type RunOptions,
  type State,
  type TargetCapabilities,
  type TargetInspection,
} from '#model';
import { checkRunOptions } from '../check-mapping.js';
import type { Connections } from '../connections.js';
import { loadsRows, type Purpose } from './purpose.js';
import { reloadForTarget } from './reload.js';
import { currentState, startingState } from './starting-state.js';

/** One target of a run, and what is known of it before any source is opened. */
export interface Destination {
  /** Among those of the run. */
  index: number;
  runId: string;
  /** Where its mapping has it. */
  field: string;
  mapping: Mapping;
  options: RunOptions;
  capabilities: TargetCapabilities;
  inspection: TargetInspection;
  /** With no columns if the run makes the table, for the first time or anew. */
  target: TargetInspection;
  /** With no position if the whole source is read again. */
  stored: State;
  /** Why the whole source must be read again. A run over a range leaves that to the next one. */
  reload?: string;
}

export function destinationOf(
  given: Pick<Destination, 'index' | 'runId' | 'field' | 'mapping' | 'options' | 'inspection' | 'reload'>,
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
  const destination = { ...given, mapping, capabilities, target, stored };
  const reload =
    given.reload ?? (loadsRows(purpose) && !inspection.committed ? reloadForTarget(destination) : undefined);
  return { ...destination, reload, stored: reload && !options.range ? { ...stored, position: null } : stored };
}

export function stateToStartFrom(
  { mapping, inspection, options, stored, reload }: Destination,
  fingerprint: string | null,
): State {
  if (options.recreateTarget) return stored;
  const state = startingState(mapping, inspection, fingerprint);
  return reload ? stored : state;
}
