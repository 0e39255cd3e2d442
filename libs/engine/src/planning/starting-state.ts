import {
  changeFeedOf,
  EMPTY_STATE,
  findByName,
  hasHistory,
  loadTypeOf,
  type Mapping,
  MillraceError,
  showTableName,
  type SourceDescription,
  type State,
  toleratesRepeatedRows,
  type TargetInspection,
} from '#model';
import { stateCommand } from '../state-command.js';
import { maskId } from '../values/mask-rows.js';
import type { Destination } from './destination.js';
import { fingerprintOf, type SourceChange, sourceChangeOf, sourceRecordOf } from './source-record.js';

/** The mapping's state, as far as it still describes the target. */
export function currentState(mapping: Mapping, target: TargetInspection): State {
  const stored = target.states.find((state) => state.mapping === mapping.name);
  // A watermark that was set by hand before the first load has no columns yet, and stays valid.
  const tableWasDropped = target.columns === null && stored?.columns !== null;
  if (stored && !tableWasDropped) return stored;
  return { ...EMPTY_STATE, mapping: mapping.name, version: stored?.version ?? 0 };
}

/** Returns the state that a run starts from. Fails if continuing from it could lose or double rows. */
export function startingState(destination: Destination, source: SourceDescription): State {
  const { mapping, inspection, sourceAddress } = destination;
  const state = currentState(mapping, inspection);
  const fingerprint = fingerprintOf(mapping, source);
  if (fingerprint !== null && state.position && state.fingerprint !== fingerprint) {
    const change = sourceChangeOf(mapping, source, state, sourceAddress);
    const watermark = state.position.watermark;
    throw new MillraceError(
      'source_changed',
      `${change.text}, so its watermark ${watermark ?? '(none)'} may no longer apply; ${adviceAfter(change, mapping, watermark)}`,
    );
  }
  const former = hasHistory(state) ? undefined : formerStateOf(destination, source);
  if (!former) return state;
  const isSecondFeed =
    changeFeedOf(mapping) && mapping.target.scope !== undefined && former.feed?.reader !== mapping.name;
  const alternative = isSecondFeed
    ? `, and if it is a mapping of its own, begin with ${stateCommand('reset', mapping.name)}`
    : '';
  const extent = former.position?.watermark ? ` up to ${former.position.watermark}` : '';
  throw new MillraceError(
    'source_changed',
    `mapping "${former.mapping}" has already loaded this source into ${showTableName(inspection.table)}${extent}; ` +
      `if "${mapping.name}" is its new name, carry on with ${stateCommand('rename', former.mapping, mapping.name)}${alternative}`,
  );
}

function adviceAfter({ parts }: SourceChange, mapping: Mapping, watermark: string | null): string {
  const reset = stateCommand('reset', mapping.name);
  const startOver = toleratesRepeatedRows(mapping)
    ? `after ${reset}, a run reads every row and merges it`
    : `after ${reset}, a run inserts only the rows that the target lacks, or stops if it cannot tell`;
  // A position in a log belongs to one server, and a watermark to one cursor.
  if (watermark === null || changeFeedOf(mapping) || parts.includes('cursor')) return startOver;
  const sameRows = {
    source: 'the source holds the same rows as before',
    filter: 'only rows that come from now on are to be filtered anew',
    unknown: 'the cursor and the rows up to the watermark are the same as before',
  }[parts.length !== 1 ? 'unknown' : parts.includes('source') ? 'source' : 'filter'];
  return `if ${sameRows}, go on with ${stateCommand('set', mapping.name, watermark)}; otherwise, ${startOver}`;
}

/**
 * Finds the state that a mapping without one may have had under another name. That matters if starting afresh would
 * repeat rows, skip changes and abandon a slot, or leave values that a new mask is meant to hide.
 */
function formerStateOf({ mapping, inspection, options }: Destination, source: SourceDescription): State | undefined {
  if (!inspection.columns || mapping.oneOff) return undefined;
  const fingerprint = fingerprintOf(mapping, source);
  const { identity, filter } = sourceRecordOf(mapping, source);
  const keepsRows = !inspection.isEmpty && !options.truncateTarget && !loadTypeOf(mapping).replaces;
  return inspection.states.filter(hasHistory).find((other) => {
    const isSameRead = fingerprint !== null && other.fingerprint === fingerprint;
    const isSameSource = isSameRead || (other.source?.identity === identity && other.source.filter === filter);
    if (isSameSource && keepsRows && lacksMask(other, mapping)) return true;
    if (!isSameRead) return false;
    if (!changeFeedOf(mapping)) return !toleratesRepeatedRows(mapping) && (other.position !== null || keepsRows);
    // By a reset the user declares this a separate mapping, unless the other one has the slot of this name.
    const wasReset = currentState(mapping, inspection).version > 0 && other.feed?.reader !== mapping.name;
    return other.position !== null && !wasReset;
  });
}

function lacksMask({ columns, origins = {} }: State, mapping: Mapping): boolean {
  return (mapping.columns ?? []).some(({ name, sourceColumn = name, mask }) => {
    const loaded = mask && (findByName(name, columns ?? []) ?? findByName(sourceColumn, columns ?? []));
    return loaded && origins[loaded.name]?.mask !== maskId(mask);
  });
}
