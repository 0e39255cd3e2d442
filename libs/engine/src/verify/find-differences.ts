import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Difference,
  DIFFERENCE_KINDS,
  type DifferenceCounts,
  feedUseOf,
  keepsPosition,
  MillraceError,
  type Verification,
} from '#model';
import { type BothSides, Comparison, type Lister, listRanges, onBothSides, openRows } from '../compare/comparison.js';
import type { KeyGroup } from '../compare/key-group.js';
import { compareRanges, narrowRanges } from '../compare/narrow-ranges.js';
import type { Connections } from '../connections.js';
import { currentState } from '../planning/starting-state.js';
import { listInOrder } from './list-in-order.js';
import type { VerifiedCopy } from './verified-copy.js';

const MOST_LISTED = 100;
const MOST_CHECKS = 6;
/** How long a follower gets to begin with changes that the log does not name. It grows with each check. */
const PAUSE_MS = 500;

export interface Findings extends Pick<Verification, 'rows' | 'differences'> {
  /** Set if the source's log has told which differences are only changes that are yet to be loaded. */
  knowsPending?: boolean;
}

/** Is told of every key that differs, even of those beyond the listed ones. */
export interface DifferenceListener {
  /** Called before each check, whose findings replace the earlier ones. */
  reset(): void;
  consider(group: KeyGroup, counts: DifferenceCounts): void;
}

/** Compares the rows. If the mapping keeps a position, what seems to differ is checked again, as it may be in flight. */
export async function findDifferences(
  copy: VerifiedCopy,
  connections: Connections,
  signal: AbortSignal,
  listener: DifferenceListener,
): Promise<Findings> {
  const { mapping, state } = copy.facts;
  const comparison = new Comparison(copy.plan, mapping);
  // Each use has its own session and waits for no other, so a limit of one connection is enough.
  const sides: BothSides = (use) =>
    onBothSides((side) => openRows(connections, comparison.rowsOn(side), (rows) => use(rows, side)));
  const first = await compareRanges(sides);
  const { ranges, rows } = await narrowRanges(comparison, sides, first);
  const check = async (list: Lister, countsPending = false): Promise<Findings> => {
    const found = await tally(comparison, comparison.match(rows, list), signal, listener);
    const pending = first.totals.pending + (countsPending ? found.pending : 0);
    return {
      rows: { ...first.totals, ...found.counts, pending, fetched: comparison.listed },
      differences: found.listed,
    };
  };

  let findings = await check(listRanges(sides, ranges));
  let { version } = state;
  for (let checks = 1; checks < MOST_CHECKS && findings.differences.length > 0 && keepsPosition(mapping); checks++) {
    const now = currentState(mapping, await connections.inspectTarget(mapping));
    const hasMoved = now.version !== version;
    const again = { comparison, state: now, ranges, connections };
    version = now.version;
    if (feedUseOf(mapping) && now.position && (hasMoved || checks < 3)) {
      try {
        return { ...(await check(listInOrder(copy.facts, { ...again, readsLog: true }), true)), knowsPending: true };
      } catch (error) {
        if (MillraceError.from(error).code !== 'plan_outdated') throw error;
        await sleep(PAUSE_MS * checks, undefined, { signal });
      }
    } else if (!hasMoved) break;
    findings = await check(listInOrder(copy.facts, { ...again, readsLog: false }));
  }
  return findings;
}

async function tally(
  comparison: Comparison,
  matched: AsyncIterable<Iterable<KeyGroup>>,
  signal: AbortSignal,
  listener: DifferenceListener,
): Promise<{ counts: DifferenceCounts; pending: number; listed: Difference[] }> {
  const names = comparison.key.map(({ target }) => target.name);
  const totals = { missing: 0, extra: 0, different: 0 };
  const listed: Record<Difference['kind'], Difference[]> = { missing: [], extra: [], different: [] };
  let pending = 0;
  listener.reset();
  for await (const groups of matched) {
    signal.throwIfAborted();
    for (const group of groups) {
      const counts = comparison.differencesOf(group);
      const kinds = DIFFERENCE_KINDS.filter((kind) => counts[kind] > 0);
      if (kinds.length > 0) listener.consider(group, counts);
      if (group.pending) pending++;
      for (const kind of kinds) {
        totals[kind] += counts[kind];
        if (listed[kind].length === MOST_LISTED) continue;
        const key = Object.fromEntries(names.map((name, index) => [name, group.key[index] ?? null]));
        listed[kind].push({ kind, key, rows: counts[kind] });
      }
    }
  }
  return { counts: totals, pending, listed: DIFFERENCE_KINDS.flatMap((kind) => listed[kind].toSorted(byKey)) };
}

function byKey(a: Difference, b: Difference): number {
  return Object.values(a.key).join().localeCompare(Object.values(b.key).join(), 'en', { numeric: true });
}
