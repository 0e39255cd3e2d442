import type { Column, ComparedColumn, ComparedRows, KeyRanges } from '#model';
import type { Dialect } from '../dialect.js';

export interface HashedColumn extends Omit<ComparedColumn, 'column' | 'expression'> {
  sql: string;
  column: Column;
}

const PLACE_DIGITS = 16;
/** The most hex digits that fit a signed 64-bit integer. */
const CHECKSUM_DIGITS = 15;

/** Hashes that are the same in every database for the same texts. */
export class RowHashes {
  readonly place: string;
  /** The hash of the columns that are not listed. */
  readonly unlisted: string;
  readonly listed: string[];

  constructor(
    private readonly dialect: Dialect,
    private readonly columns: HashedColumn[],
    private readonly side: ComparedRows['side'],
  ) {
    this.place = dialect.firstCharacters(this.hash(columns.filter(({ inKey }) => inKey)), PLACE_DIGITS);
    this.unlisted = this.hash(columns.filter(({ listed }) => !listed));
    this.listed = columns.filter(({ listed }) => listed).map((column) => this.textOf(column));
  }

  /** Returns a condition for the rows in these key ranges, which all have the same length. */
  within(ranges: KeyRanges): string {
    if (ranges === 'all') return '1 = 1';
    if (ranges[0] === undefined) return '1 = 0';
    return this.dialect.isAmong(
      this.range(ranges[0].length),
      ranges.map((range) => this.dialect.literal(range)),
    );
  }

  /**
   * Returns a query for the count and checksum of each range and status. The checksum is a sum, because under XOR two
   * equal rows would cancel out.
   */
  checksumQuery(from: string, status: string, digits: number): string {
    const number = this.dialect.hexToInteger(this.dialect.firstCharacters(this.hash(this.columns), CHECKSUM_DIGITS));
    const rows = `SELECT ${this.range(digits)} AS millrace_range, ${status} AS millrace_status, ${number} AS millrace_hash ${from}`;
    return `SELECT millrace_range, millrace_status, count(*), ${this.dialect.text('sum(millrace_hash)')} FROM (${rows}) hashed GROUP BY millrace_range, millrace_status`;
  }

  rank(by: string): string {
    return `rank() OVER (PARTITION BY ${this.place} ORDER BY CASE WHEN ${by} IS NULL THEN 1 ELSE 0 END, ${by} DESC)`;
  }

  private range(digits: number): string {
    return this.dialect.firstCharacters(this.place, digits);
  }

  /** Free text is hashed by itself first, so that no value can pass for a NULL or a separator. */
  private hash(columns: HashedColumn[]): string {
    const { dialect } = this;
    const parts = columns.map((column) => {
      const text = this.textOf(column);
      return `coalesce(${column.freeText ? dialect.md5(text, column.column) : text}, 'N')`;
    });
    const joined = dialect.joinTexts(parts);
    const hasFloat = columns.some(({ column }) => column.type.kind === 'float');
    // This makes 1.0 equal to 1, and 1e+20 to 1e20. Rarer differences of format only cost a fetch, after which floats
    // are compared as numbers.
    return dialect.md5(hasFloat ? `replace(replace(${joined}, '.0|', '|'), 'e+', 'e')` : joined);
  }

  private textOf({ sql, column, trim }: HashedColumn): string {
    const text = this.dialect.deliveredText(sql, column);
    if (trim === 'spaces') return this.dialect.trimEnd(text, ' ');
    if (trim === 'zeros') return this.dialect.trimFraction(text);
    if (this.side === 'source' || !this.dialect.isInvalid) return text;
    // A zero date is read as NULL, but in a target it is not the NULL that a load writes.
    return `coalesce(${text}, CASE WHEN ${this.dialect.text(sql)} IS NOT NULL THEN 'invalid' END)`;
  }
}
