import {
  contentOf,
  copyOfEntry,
  destinationsOf,
  drivingEntryOf,
  incrementalOf,
  itemAt,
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

/** Of several targets the last, which is never ahead of the others. */
export async function showWatermark(mapping: Mapping, connections: Connections): Promise<string | null> {
  const last = positioned(mapping).at(-1) ?? itemAt(destinationsOf(mapping), 0);
  return currentState(last, await connections.inspectTarget(last)).position?.watermark ?? null;
}

/** Returns the watermark as the source spells it. */
export async function setWatermark(mapping: Mapping, connections: Connections, text: string): Promise<string | null> {
  const destinations = positioned(mapping);
  if (destinations.length === 0) {
    throw new MillraceError('invalid_config', `mapping "${mapping.name}" is not incremental, so it has no watermark`);
  }
  let watermark: string | null = null;
  for (const destination of destinations) watermark = await setOne(destination, connections, text);
  return watermark;
}

export async function resetWatermark(mapping: Mapping, connections: Connections): Promise<void> {
  for (const destination of destinationsOf(mapping)) {
    await replacePosition(destination, connections, { position: null });
  }
  await dropFeeds(mapping, connections);
}

function positioned(mapping: Mapping): Mapping[] {
  return destinationsOf(mapping).filter(keepsPosition);
}

async function setOne(mapping: Mapping, connections: Connections, text: string): Promise<string | null> {
  const incremental = incrementalOf(mapping);
  const target = await connections.inspectTarget(mapping);
  const driver = drivingEntryOf(mapping);
  const stored = currentState(mapping, target);
  const selection = driver
    ? { ...selectionFor(copyOfEntry(mapping, driver), null, { ...stored, memory: undefined }), alias: driver.alias }
    : selectionFor(mapping, target.columns, stored);
  const { fingerprint, position } = await connections.withSource(selection.connection, async (source) => ({
    fingerprint: fingerprintOf(mapping, await source.describe(selection)),
    position: await (incremental
      ? source.positionAt(selection, incremental, text)
      : source.feedPositionAt?.(selection, text)),
  }));
  if (!position) throw new MillraceError('invalid_config', 'the position in this change feed can only be reset');
  await replacePosition(mapping, connections, { fingerprint, position });
  return position.watermark;
}

function replacePosition(
  mapping: Mapping,
  connections: Connections,
  change: Pick<StateContent, 'position'> & Partial<Pick<StateContent, 'fingerprint'>>,
): Promise<void> {
  return connections.withTarget(mapping.target.connection, async (target) => {
    const inspection = await target.inspect(
      targetTableOf(connections.withNameCase(mapping)),
      undefined,
      mapping.target.file,
    );
    const state = contentOf(currentState(mapping, inspection));
    const { fingerprint, position } = state;
    // Setting it to what it is must not make the target forget which rows at that value it has.
    const isSame = position && fingerprint === change.fingerprint && position.watermark === change.position?.watermark;
    // A watermark that is moved back reads rows again which the target has.
    const targetIsAhead = state.columns !== null && fingerprint === change.fingerprint;
    await target.writeState(
      { table: inspection.table, mapping: mapping.name },
      // The user has said where the mapping stands, whatever the table has lost.
      {
        ...state,
        ...(!isSame && { ...change, targetIsAhead, round: undefined }),
        generation: inspection.generation,
        reload: undefined,
      },
    );
  });
}
