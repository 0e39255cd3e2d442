import { createHash } from 'node:crypto';
import {
  changeFeedOf,
  drivingEntryOf,
  EMPTY_STATE,
  findByName,
  incrementalOf,
  keepsPosition,
  type Mapping,
  matchesKeys,
  MillraceError,
  rulesOf,
  type SourceDescription,
  type State,
  type TargetInspection,
} from '#model';

/** Null for a mapping that keeps no position. */
export function fingerprintOf(mapping: Mapping, source: SourceDescription): string | null {
  if (!keepsPosition(mapping)) return null;
  const { column, expression, by = changeFeedOf(mapping) } = incrementalOf(mapping) ?? {};
  const cursor = column === undefined ? (expression ?? `by ${by}`) : findByName(column, source.columns)?.name;
  const filters = [drivingEntryOf(mapping)?.filter, mapping.source.filter, mapping.filter].filter(Boolean);
  const parts = [source.identity, filters.join(' AND ') || undefined, cursor].map((part) =>
    part?.trim().replace(/\s+/g, ' '),
  );
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

/** The mapping's state, as far as it still describes the target. */
export function currentState(mapping: Mapping, target: TargetInspection): State {
  const stored = target.states.find((state) => state.mapping === mapping.name);
  // A watermark that was set by hand before the first load has no columns yet, and holds.
  const tableWasDropped = target.columns === null && stored?.columns !== null;
  if (stored && !tableWasDropped) return stored;
  return { ...EMPTY_STATE, mapping: mapping.name, version: stored?.version ?? 0 };
}

/** The state that a run starts from, unless going on from it could lose or double rows. */
export function startingState(mapping: Mapping, target: TargetInspection, fingerprint: string | null): State {
  const state = currentState(mapping, target);
  if (fingerprint === null) return state;
  if (state.position && state.fingerprint !== fingerprint) {
    throw new MillraceError(
      'source_changed',
      `the source, filter or cursor of mapping "${mapping.name}" has changed, so its watermark no longer applies; ` +
        'start over with "millrace state reset", or choose where to go on with "millrace state set"',
    );
  }
  const twin = target.states.find((other) => other.fingerprint === fingerprint && other.position);
  if (twin && state.version === 0 && target.columns && !matchesKeys(rulesOf(mapping))) {
    throw new MillraceError(
      'source_changed',
      `mapping "${twin.mapping}" has already loaded this source into this table up to ${twin.position?.watermark}; ` +
        'go on from there with "millrace state set", or load all rows again with "millrace state reset"',
    );
  }
  return state;
}
