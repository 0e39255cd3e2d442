import {
  type ComparedRows,
  isNumber,
  type KeyRanges,
  type RangeChecksum,
  requireByName,
  type RowChooser,
  type RowSet,
  type RowStatus,
} from '#model';
import { type Fields, formatRow } from '#staging';
import { TextHashes } from '#sql';
import { compareCursors } from '../records/latest-rows.js';
import { cursorKeyIn, isWithin, shapeRows, type Shaping } from './shape-rows.js';
import { type CursorRange, cursorOf, type Wanted, type WebTable } from './web-table.js';

interface Restriction {
  places: string[];
  statuses?: RowStatus[];
}

/** The source's side of a comparison, for a table that can only yield its rows. Each question reads all of them. */
export class ScannedRows implements RowSet {
  /** The columns that a comparison reads, in the order that `listAside` expects. */
  readonly columns: string[];
  private readonly hashes: TextHashes;
  /** The rows that the next run reads again, if the mapping has a cursor. */
  private readonly window?: CursorRange;
  private readonly rankBy?: { place: number; isNumeric: boolean };

  constructor(
    private readonly table: WebTable,
    private readonly request: ComparedRows,
  ) {
    const { columns: all, primaryKey } = table.description;
    const { loaded, rankBy } = request;
    const compared = request.columns.map((one) => ({
      ...one,
      found: one.column === undefined ? undefined : requireByName('column', one.column, all),
    }));
    const isInKey = (name: string): boolean => compared.some(({ found, inKey }) => inKey && found?.name === name);
    const hasOwnKey = primaryKey.length > 0 && primaryKey.every(isInKey);
    const ranked = hasOwnKey || !rankBy?.column ? undefined : requireByName('column', rankBy.column, all);
    this.window = loaded && cursorOf(table, loaded.incremental).windowOf?.(loaded.position, loaded.incremental);
    const names = [...compared.map(({ found }) => found?.name), this.window?.column, ranked?.name];
    this.columns = [...new Set(names.filter((name) => name !== undefined))];
    this.rankBy = ranked && { place: this.columns.indexOf(ranked.name), isNumeric: isNumber(ranked.type) };
    this.hashes = new TextHashes(
      compared.map(({ found, ...one }) => ({
        ...one,
        type: found?.type,
        at: found ? this.columns.indexOf(found.name) : -1,
      })),
      request,
    );
  }

  async checksums(within: KeyRanges, digits: number): Promise<RangeChecksum[]> {
    const ranges = new Map<string, RangeChecksum>();
    for await (const rows of this.placed(this.rows(), within)) {
      for (const [place, row] of rows) {
        const range = place.slice(0, digits);
        const sums = ranges.get(range) ?? { range, rows: 0, checksum: 0n, aside: 0 };
        ranges.set(range, sums);
        if (this.statusOf(row) === 'aside') sums.aside++;
        else {
          sums.rows++;
          sums.checksum += this.hashes.checksum(row);
        }
      }
    }
    return [...ranges.values()];
  }

  async *list(within: KeyRanges): AsyncGenerator<Uint8Array> {
    const isLatest = await this.ranking(within);
    yield* this.listing(this.rows(), within, (place, row) => [this.statusOf(row), isLatest(place, row) ? '1' : '2']);
  }

  /** Lists other rows with the same columns, all with the status `aside`. */
  listAside(rows: AsyncIterable<Fields[]>, within: KeyRanges): AsyncIterable<Uint8Array> {
    return this.listing(rows, within, () => ['aside', '1']);
  }

  restriction(places: string[], statuses?: RowStatus[]): string {
    return JSON.stringify({ places, statuses } satisfies Restriction);
  }

  /** Streams those rows of a read that `choose` asks for. */
  async *chosen(shaping: Shaping, choose: RowChooser): AsyncGenerator<Uint8Array> {
    for await (const condition of choose(this)) {
      const restriction = JSON.parse(condition) as Restriction;
      const columns = [...new Set([...this.columns, ...shaping.wanted.columns])];
      const rows = (wanted: Wanted): AsyncIterable<Fields[]> => this.restricted(wanted, restriction);
      const cursorKeyOf = this.table.cursorKeyOf?.bind(this.table);
      yield* shapeRows({ rows, cursorKeyOf }, { ...shaping, wanted: { ...shaping.wanted, columns } }, null);
    }
  }

  private async *restricted(wanted: Wanted, { places, statuses }: Restriction): AsyncGenerator<Fields[]> {
    for await (const rows of this.placed(this.table.rows(wanted, null), places)) {
      yield rows.map(([, row]) => row).filter((row) => statuses?.includes(this.statusOf(row)) ?? true);
    }
  }

  private async *rows(): AsyncGenerator<Fields[]> {
    const { limit = Infinity, offset = 0 } = this.request.selection;
    const range = this.window && { ...this.window, from: null, to: null, nulls: true };
    let before = 0;
    for await (const rows of this.table.rows({ columns: this.columns, range }, null)) {
      yield rows.slice(Math.max(offset - before, 0), offset + limit - before);
      if ((before += rows.length) >= offset + limit) return;
    }
  }

  private async *placed(batches: AsyncIterable<Fields[]>, within: KeyRanges): AsyncGenerator<[string, Fields][]> {
    const [ranges, digits] = within === 'all' ? [new Set(['']), 0] : [new Set(within), within[0]?.length];
    for await (const rows of batches) {
      yield rows
        .map((row): [string, Fields] => [this.hashes.place(row), row])
        .filter(([place]) => ranges.has(place.slice(0, digits)));
    }
  }

  private async *listing(
    batches: AsyncIterable<Fields[]>,
    within: KeyRanges,
    standing: (place: string, row: Fields) => [status: RowStatus, rank: string],
  ): AsyncGenerator<Uint8Array> {
    const { hashes } = this;
    for await (const rows of this.placed(batches, within)) {
      const lines = rows.map(([place, row]) =>
        formatRow([place, ...standing(place, row), hashes.unlisted(row), ...hashes.listed(row)]),
      );
      if (lines.length > 0) yield Buffer.from(lines.join(''));
    }
  }

  /** Returns what tells whether a row is the latest of those with its key. */
  private async ranking(within: KeyRanges): Promise<(place: string, row: Fields) => boolean> {
    if (!this.rankBy) return () => true;
    const { place: at, isNumeric } = this.rankBy;
    const highest = new Map<string, string | null>();
    const isLatest = (place: string, row: Fields): boolean =>
      compareCursors(row[at] ?? null, highest.get(place) ?? null, isNumeric) >= 0;
    for await (const rows of this.placed(this.rows(), within)) {
      for (const [place, row] of rows) if (isLatest(place, row)) highest.set(place, row[at] ?? null);
    }
    return isLatest;
  }

  private statusOf(row: Fields): RowStatus {
    const { window } = this;
    if (!window) return 'settled';
    const cursor = cursorKeyIn(this.table, row[this.columns.indexOf(window.column)] ?? null);
    if (isWithin(window, cursor)) return 'recent';
    return isWithin({ ...window, from: null, nulls: true }, cursor) ? 'settled' : 'aside';
  }
}
