import { feedUseOf, type KeyRanges, type State } from '#model';
import { type Comparison, type Lister, rowsIn } from '../compare/comparison.js';
import { loadedUpTo } from '../compare/plan-comparison.js';
import type { Connections } from '../connections.js';
import type { PlanFacts } from '../planning/plan-facts.js';

interface Listing {
  comparison: Comparison;
  /** The mapping's state, which has just been read. */
  state: State;
  ranges: KeyRanges;
  connections: Connections;
  readsLog: boolean;
}

/**
 * Lists the target as it is after the state was read, and the source as it is later still. The target then has nothing
 * that the source's listing is too early for, and every change that it lacks lies after the state's position: above the
 * watermark, or in the part of the log that is listed here.
 */
export function listInOrder({ mapping, projection }: PlanFacts, listing: Listing): Lister {
  const { comparison, state, ranges, connections, readsLog } = listing;
  const from = { ...comparison.rowsOn('source'), loaded: loadedUpTo({ mapping, state }) };
  const to = comparison.rowsOn('target');
  const key = projection.key.flatMap(({ sourceColumn }) => sourceColumn ?? []);
  const since = readsLog && state.position && { feed: feedUseOf(mapping), key, position: state.position };
  return async (add) => {
    const listSource = (): Promise<void> =>
      connections.withSource(from.selection.connection, async (session) => {
        if (since && session.listChanged) {
          await session.holdSnapshot?.();
          await add(session.listChanged(from, since, ranges), 'source');
        }
        await add((await rowsIn(session, from)).list(ranges), 'source');
      });
    const hasListedSource = await connections.withSource(to.selection.connection, async (session) => {
      // A follower lets the source discard its log within seconds, and listing a large target may take longer. So the
      // source goes first if the target can keep a snapshot meanwhile.
      const waits =
        Boolean(since) && !connections.isLimited(to.selection.connection) && (await session.holdSnapshot?.());
      const rows = await rowsIn(session, to);
      if (waits) await listSource();
      await add(rows.list(ranges), 'target');
      return waits;
    });
    if (!hasListedSource) await listSource();
  };
}
