import { isDeepStrictEqual } from 'node:util';
import { itemAt } from '#model';
import type { Cursor, Floor } from '#sql';
import type { MarkedColumn } from './cursor-position.js';
import type { DescribedRelation } from './described-relation.js';
import type { RowMarks } from './row-marks.js';
import type { ReadingSession } from './session.js';

// Type aliases, since interfaces would not count as JSON.
/** The delivered rows among which a new one may still turn up. `unordered` adds those with a NULL or infinite cursor. */
export type Window = { floor: Floor | null; upTo: string | null; unordered: boolean };

export type WindowSummary = {
  window: Window;
  /** What the checksum was made of, beside the cursor. */
  columns: MarkedColumn[];
  checksum: string;
  /** The table's `TableActivity.version` before the checksum was made. Only a very large window has one. */
  version?: string;
};

/** Tells whether a window has changed, by a checksum that the source computes, so that no row has to travel. */
export class WindowSummaries {
  private readonly made: WindowSummary[] = [];

  constructor(
    private readonly session: ReadingSession,
    private readonly source: DescribedRelation,
    private readonly cursor: Cursor,
    private readonly marks: RowMarks,
  ) {}

  /** How many rows the window has, and how many of them have a NULL or infinite cursor. */
  async count({ floor, upTo, unordered }: Window): Promise<{ rows: number; unordered: number }> {
    const { session, source, cursor } = this;
    if (!unordered && (upTo === null || isDeepStrictEqual(floor, { value: upTo, inclusive: false }))) {
      return { rows: 0, unordered: 0 };
    }
    const from = source.relation.from(cursor.range(floor, upTo, unordered));
    const counts = `count(*), count(CASE WHEN ${cursor.unordered(floor)} THEN 1 END)`;
    const [all, withoutOrder] = itemAt(await session.query(`SELECT ${counts} ${from}`), 0);
    return { rows: Number(all), unordered: Number(withoutOrder) };
  }

  /** Undefined if the source has no hash function. Must be called before the rows are read. */
  async summarize(window: Window, columns = this.marks.columns): Promise<WindowSummary | undefined> {
    const { session, source, cursor, marks } = this;
    const known = this.made.find((one) => isDeepStrictEqual([one.window, one.columns], [window, columns]));
    // The checksum is stored, and a masked value could be guessed from it.
    const number = session.dialect.rowChecksum(marks.textsOf(columns.filter(({ secretId }) => secretId === undefined)));
    if (known ?? number === undefined) return known;
    const from = source.relation.from(cursor.range(window.floor, window.upTo, window.unordered));
    const totals = await session.query(`SELECT count(*), ${session.dialect.text(`sum(${number})`)} ${from}`);
    const summary = { window, columns, checksum: itemAt(totals, 0).join('/') };
    this.made.push(summary);
    return summary;
  }

  async isUnchanged({ window, columns, checksum }: WindowSummary): Promise<boolean> {
    return this.marks.canMake(columns) && (await this.summarize(window, columns))?.checksum === checksum;
  }
}
