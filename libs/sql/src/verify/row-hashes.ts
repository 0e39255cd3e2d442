import type { Column, ComparedColumn, ComparedRows, KeyRanges } from '#model';
import type { Dialect } from '../dialect.js';

export interface HashedColumn extends Omit<ComparedColumn, 'column' | 'expression'> {
  /** Null for a column that this side does not have, and that is NULL in every row. */
  sql: string | null;
  column: Column;
}

export const PLACE_DIGITS = 16;
/** The most hex digits that fit a signed 64-bit integer. */
export const CHECKSUM_DIGITS = 15;

/** Hashes that are the same on both sides of a comparison for the same texts. `TextHashes` must agree with them. */
export class RowHashes {
  readonly place: string;
  /** The hash of the columns that are not listed. */
  readonly unlisted: string;
  readonly listed: string[];
  private readonly own: Dialect['ownHashes'];

  constructor(
    private readonly dialect: Dialect,
    private readonly columns: HashedColumn[],
    private readonly request: Pick<ComparedRows, 'side' | 'sameSystem' | 'bySha256'>,
  ) {
    const key = columns.filter(({ inKey }) => inKey);
    this.own = request.sameSystem ? dialect.ownHashes : undefined;
    this.place =
      this.own?.ofKey(key.map((column) => this.textOf(column))) ??
      dialect.firstCharacters(this.hash(key), PLACE_DIGITS);
    this.unlisted = this.hash(columns.filter(({ listed }) => !listed));
    this.listed = columns.filter(({ listed }) => listed).map((column) => this.textOf(column));
  }

  /** Returns a condition for the rows in these key ranges, which all have the same length. */
  within(ranges: KeyRanges): string {
    if (ranges === 'all') return '1 = 1';
    if (ranges[0] === undefined) return '1 = 0';
    return this.dialect.isAmongMany(
      this.range(ranges[0].length),
      ranges.map((range) => this.dialect.literal(range)),
    );
  }

  /**
   * Returns a query for the count and checksum of each range and status. The checksum is a sum, because under XOR two
   * equal rows would cancel out.
   */
  checksumQuery(from: string, status: string, digits: number): string {
    const { dialect, columns } = this;
    const number =
      this.own?.ofRow(columns.map((column) => this.valueOf(column))) ??
      dialect.hexToInteger(dialect.firstCharacters(this.hash(columns), CHECKSUM_DIGITS));
    const rows = `SELECT ${this.range(digits)} AS millrace_range, ${status} AS millrace_status, ${number} AS millrace_hash ${from}`;
    return `SELECT millrace_range, millrace_status, count(*), ${dialect.text(dialect.sumOfHashes('millrace_hash'))} FROM (${dialect.forFewGroups(rows)}) hashed GROUP BY millrace_range, millrace_status`;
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
      return `coalesce(${column.freeText ? this.digest(text, column.column) : text}, 'N')`;
    });
    const joined = dialect.joinTexts(parts);
    const hasFloat = columns.some(({ column }) => column.type.kind === 'float');
    // This makes 1.0 equal to 1, and 1e+20 to 1e20. Rarer differences of format only cost a fetch, after which floats
    // are compared as numbers.
    return this.digest(hasFloat ? `replace(replace(${joined}, '.0|', '|'), 'e+', 'e')` : joined);
  }

  private digest(text: string, column?: Column): string {
    return this.request.bySha256 ? this.dialect.sha256(text) : this.dialect.md5(text, column);
  }

  private valueOf(hashed: HashedColumn): string {
    const { sql, column, sameType } = hashed;
    return sameType && sql !== null ? this.dialect.cast(sql, column) : this.dialect.text(this.textOf(hashed));
  }

  private textOf({ sql, column, trim, replacedBy, asNumber }: HashedColumn): string {
    if (sql === null) return this.dialect.text('NULL');
    const text = this.dialect.deliveredText(sql, column);
    if (replacedBy !== undefined) return `CASE WHEN ${text} IS NOT NULL THEN ${this.dialect.literal(replacedBy)} END`;
    if (asNumber) return this.dialect.text(`CASE ${text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' END`);
    if (trim === 'spaces') return this.dialect.trimEnd(text, ' ');
    if (trim === 'zeros') return this.dialect.trimFraction(text);
    if (this.request.side === 'source' || !this.dialect.isInvalid) return text;
    // A zero date is read as NULL, but in a target it is not the NULL that a load writes.
    return `coalesce(${text}, CASE WHEN ${this.dialect.text(sql)} IS NOT NULL THEN 'invalid' END)`;
  }
}
