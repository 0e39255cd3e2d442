import {
  EMPTY_STATE,
  incrementalOf,
  keepsPosition,
  type Mapping,
  MillraceError,
  type StateContent,
  targetTableOf,
} from '#model';
import type { Connections } from './connections.js';
import { dropFeeds } from './feeds.js';
import { selectionFor } from './planning/source-use.js';
import { currentState, fingerprintOf } from './planning/starting-state.js';

export async function showWatermark(mapping: Mapping, connections: Connections): Promise<string | null> {
  return currentState(mapping, await connections.inspectTarget(mapping)).position?.watermark ?? null;
}

/** Returns the watermark as the source spells it. */
export async function setWatermark(mapping: Mapping, connections: Connections, text: string): Promise<string | null> {
  const incremental = incrementalOf(mapping);
  if (!keepsPosition(mapping)) {
    throw new MillraceError('invalid_config', `mapping "${mapping.name}" is not incremental, so it has no watermark`);
  }
  const target = await connections.inspectTarget(mapping);
  const selection = selectionFor(mapping, target.columns, currentState(mapping, target));
  const { fingerprint, position } = await connections.withSource(mapping.source.connection, async (source) => ({
    fingerprint: fingerprintOf(mapping, await source.describe(selection)),
    position: await (incremental
      ? source.positionAt(selection, incremental, text)
      : source.feedPositionAt?.(selection, text)),
  }));
  if (!position) throw new MillraceError('invalid_config', 'the position in this change feed can only be reset');
  await replacePosition(mapping, connections, { fingerprint, position });
  return position.watermark;
}

export async function resetWatermark(mapping: Mapping, connections: Connections): Promise<void> {
  await replacePosition(mapping, connections, { fingerprint: null, position: null });
  await dropFeeds(mapping, connections);
}

function replacePosition(
  mapping: Mapping,
  connections: Connections,
  change: Pick<StateContent, 'fingerprint' | 'position'>,
): Promise<void> {
  return connections.withTarget(mapping.target.connection, async (target) => {
    const inspection = await target.inspect(
      targetTableOf(connections.withNameCase(mapping)),
      undefined,
      mapping.target.file,
    );
    const { columns, formerColumns, fingerprint, position, memory } = currentState(mapping, inspection);
    // Setting it to what it is must not make the target forget which rows at that value it has.
    if (position && fingerprint === change.fingerprint && position.watermark === change.position?.watermark) return;
    await target.writeState(
      { table: inspection.table, mapping: mapping.name },
      { ...EMPTY_STATE, columns, formerColumns, memory, ...change },
    );
  });
}
