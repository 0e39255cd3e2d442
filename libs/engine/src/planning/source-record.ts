import { createHash } from 'node:crypto';
import {
  changeFeedOf,
  drivingEntryOf,
  findByName,
  incrementalOf,
  keepsPosition,
  type Mapping,
  type SourceDescription,
  type SourceRecord,
  type State,
} from '#model';

const LONGEST_IDENTITY = 300;

type Part = 'source' | 'filter' | 'cursor';

export interface SourceChange {
  /** The parts that have changed. The list is empty if the state does not tell. */
  parts: Part[];
  /** The change as a clause of a message. */
  text: string;
}

/**
 * Hashes the source, filter and cursor that a position belongs to. Returns null for a mapping that keeps no position.
 */
export function fingerprintOf(mapping: Mapping, source: SourceDescription): string | null {
  return keepsPosition(mapping) ? hashOf(partsOf(mapping, source)) : null;
}

export function sourceRecordOf(mapping: Mapping, source: SourceDescription, address?: string): SourceRecord {
  const parts = partsOf(mapping, source);
  // A query may hold a password in a string, as a call of dblink does.
  const shown = parts.identity.replace(/(\$\w*\$).*?\1|'(?:[^'\\]|\\.)*'|'.*/g, "'…'").slice(0, LONGEST_IDENTITY);
  const identity = shown === parts.identity ? shown : `${shown} #${hashOf({ identity: parts.identity }).slice(0, 8)}`;
  return { ...parts, identity, address };
}

/** How the mapping differs from the one that wrote a state with another fingerprint. */
export function sourceChangeOf(
  mapping: Mapping,
  source: SourceDescription,
  state: State,
  address?: string,
): SourceChange {
  const now = sourceRecordOf(mapping, source, address);
  const before = state.source ?? recoveredRecord(mapping, source, state, now);
  const show = (record: SourceRecord, part: Part): string => {
    if (part === 'source') return `"${record.identity}"${record.address ? ` at ${record.address}` : ''}`;
    return record[part] === undefined ? 'none' : `"${record[part]}"`;
  };
  if (!before) {
    const present = `the source is now ${show(now, 'source')}, the filter ${show(now, 'filter')} and the cursor ${show(now, 'cursor')}`;
    const text = `the source, filter or cursor of mapping "${mapping.name}" has changed (its state has only a hash of the old ones; ${present})`;
    return { parts: [], text };
  }
  const parts = (['source', 'filter', 'cursor'] as const).filter((part) =>
    part === 'source' ? before.identity !== now.identity : before[part] !== now[part],
  );
  const clauses = parts.map(
    (part, index) =>
      `${index === 0 ? `the ${part} of mapping "${mapping.name}" has changed` : `its ${part}`} from ${show(before, part)} to ${show(now, part)}`,
  );
  return { parts, text: clauses.join(', and ') };
}

/**
 * Recovers the record behind a hash, which is all that state format 1 has, by trying no filter and each column as
 * cursor.
 */
function recoveredRecord(
  mapping: Mapping,
  source: SourceDescription,
  { fingerprint }: State,
  now: SourceRecord,
): SourceRecord | undefined {
  const parts = partsOf(mapping, source);
  const found = [parts.filter, undefined]
    .flatMap((filter) =>
      [parts.cursor, ...source.columns.map(({ name }) => name)].map((cursor) => ({ filter, cursor })),
    )
    .find((guess) => hashOf({ ...parts, ...guess }) === fingerprint);
  return found && { ...now, ...found };
}

function partsOf(mapping: Mapping, source: SourceDescription): SourceRecord {
  const { column, expression, by = changeFeedOf(mapping) } = incrementalOf(mapping) ?? {};
  const cursor = column === undefined ? (expression ?? `by ${by}`) : findByName(column, source.columns)?.name;
  const filter = [drivingEntryOf(mapping)?.filter, mapping.source.filter, mapping.filter].filter(Boolean).join(' AND ');
  const tidy = (text: string): string => text.trim().replace(/\s+/g, ' ');
  return {
    identity: tidy(source.identity),
    filter: filter ? tidy(filter) : undefined,
    cursor: keepsPosition(mapping) && cursor !== undefined ? tidy(cursor) : undefined,
  };
}

function hashOf({ identity, filter, cursor }: SourceRecord): string {
  return createHash('sha256')
    .update(JSON.stringify([identity, filter, cursor]))
    .digest('hex')
    .slice(0, 32);
}
