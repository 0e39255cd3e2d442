import {
  type ComparedRows,
  type ComparisonPlan,
  type DifferenceCounts,
  type KeyRanges,
  type Mapping,
  MillraceError,
  type RowSet,
  type Source,
} from '#model';
import { makeScratchFolder } from '#staging';
import type { Connections } from '../connections.js';
import { ColumnPair, type Side } from './column-pair.js';
import type { KeyGroup } from './key-group.js';
import { listedRows } from './listed-rows.js';
import { RowBuckets } from './row-buckets.js';

/** The part of a `RowSet` that finding differences needs. */
export type HashedRows = Pick<RowSet, 'checksums' | 'list'>;

/** Uses the two sides of a comparison, wherever they are. */
export type BothSides = <T>(use: (rows: HashedRows, side: Side) => Promise<T>) => Promise<Record<Side, T>>;

/** Has listings of rows read, by passing each to `add`. Calls of `add` may overlap. */
export type Lister = (add: (csv: AsyncIterable<Uint8Array>, side: Side) => Promise<void>) => Promise<unknown>;

/** Compares the rows of a source and a target, for `verify` and for a run alike. */
export class Comparison {
  readonly pairs: ColumnPair[];
  /** How many rows have been listed so far, on both sides together. */
  listed = 0;

  constructor(
    readonly plan: ComparisonPlan,
    { columns = [] }: Pick<Mapping, 'columns'>,
  ) {
    const secretOf = (name: string): string | undefined => columns.find((one) => one.name === name)?.mask?.secret;
    this.pairs = plan.columns.map((paired) => new ColumnPair(paired, secretOf(paired.name)));
  }

  get key(): ColumnPair[] {
    return this.pairs.filter(({ inKey }) => inKey);
  }

  rowsOn(side: Side): ComparedRows {
    const { plan, pairs } = this;
    return { ...plan[side], side, sameSystem: plan.sameSystem, columns: pairs.map((pair) => pair.on(side)) };
  }

  differencesOf(group: KeyGroup): DifferenceCounts {
    return this.plan.merges ? group.differencesByKey() : group.differencesByCopies();
  }

  /** Matches the listed rows by key, of which there are about `expectedRows`, and yields them some keys at a time. */
  async *match(expectedRows: number, list: Lister): AsyncGenerator<Iterable<KeyGroup>> {
    if (expectedRows === 0) return;
    const scratch = await makeScratchFolder();
    try {
      const buckets = new RowBuckets(scratch.path, expectedRows);
      await list(async (csv, side) => {
        const rows = await buckets.add(listedRows(csv, this.pairs, side));
        this.listed += rows;
      });
      yield* buckets.groups();
    } finally {
      await scratch.remove();
    }
  }
}

/** Opens one side in a session of its own. A target is read as any source is. */
export function openRows<T>(
  connections: Connections,
  request: ComparedRows,
  use: (rows: RowSet) => Promise<T>,
): Promise<T> {
  return connections.withSource(request.selection.connection, async (session) => use(await rowsIn(session, request)));
}

export function rowsIn(session: Source, request: ComparedRows): Promise<RowSet> {
  if (!session.compare) throw new MillraceError('invalid_config', 'a connection of this type cannot be verified');
  return session.compare(request);
}

export function listRanges(sides: BothSides, ranges: KeyRanges): Lister {
  return (add) => sides((rows, side) => add(rows.list(ranges), side));
}

/** Waits for the work on both sides. If one fails the other is still awaited, so that no session outlives the call. */
export async function onBothSides<T>(work: (side: Side) => Promise<T>): Promise<Record<Side, T>> {
  const [source, target] = [work('source'), work('target')];
  await Promise.allSettled([source, target]);
  return { source: await source, target: await target };
}
