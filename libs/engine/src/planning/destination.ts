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
  stored: State;
}

export function destinationOf(
  given: Pick<Destination, 'index' | 'runId' | 'field' | 'mapping' | 'options' | 'inspection'>,
  connections: Connections,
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
  return { ...given, mapping, capabilities, target, stored };
}

export function stateToStartFrom(
  { mapping, inspection, options, stored }: Destination,
  fingerprint: string | null,
): State {
  return options.recreateTarget ? stored : startingState(mapping, inspection, fingerprint);
}
