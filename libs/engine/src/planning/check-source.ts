import { changeFeedOf, feedUseOf, incrementalOf, type Mapping, requireByName, type TargetInspection } from '#model';
import type { Connections } from '../connections.js';
import { refuseOwnSource } from './plan-run.js';
import { project } from './projection.js';
import { selectionFor } from './source-use.js';
import { currentState } from './starting-state.js';

/** Fails if the source lacks the table, cannot give what the mapping names, or is its own target. Reads no rows. */
export function checkSource(mapping: Mapping, target: TargetInspection, connections: Connections): Promise<void> {
  return connections.withSource(mapping.source.connection, async (session) => {
    const selection = selectionFor(mapping, target.columns, currentState(mapping, target));
    const source = await session.describe(selection);
    refuseOwnSource(mapping, source, target);
    const { columns, key } = project(mapping, source, target, null);
    await session.check({
      selection,
      columns,
      incremental: incrementalOf(mapping),
      changes: changeFeedOf(mapping),
      feed: feedUseOf(mapping),
      key: key.flatMap(({ sourceColumn }) => sourceColumn ?? []),
      split: mapping.split,
    });
    if (mapping.split?.column !== undefined) requireByName('split column', mapping.split.column, source.columns);
  });
}
