import { hash } from 'node:crypto';
import type { ColumnType, ComparedColumn, ComparedRows } from '#model';
import { CHECKSUM_DIGITS, PLACE_DIGITS } from './row-hashes.js';

type Texts = (string | null)[];

export interface TextColumn extends Omit<ComparedColumn, 'column' | 'expression'> {
  /** Its place in a row. It is -1, with no type, for a column that is NULL in every row. */
  at: number;
  type?: ColumnType;
}

/** Computes from the texts of a source's row the very hashes that `RowHashes` has a database compute. */
export class TextHashes {
  readonly place: (row: Texts) => string;
  /** The hash of the columns that are not listed. */
  readonly unlisted: (row: Texts) => string;
  readonly listed: (row: Texts) => Texts;
  readonly checksum: (row: Texts) => bigint;

  constructor(columns: TextColumn[], { bySha256 }: Pick<ComparedRows, 'bySha256'>) {
    const hashOf = (isAmong: (column: TextColumn) => boolean): ((row: Texts) => string) =>
      hasher(columns.filter(isAmong), bySha256 ? 'sha256' : 'md5');
    const [key, all] = [hashOf(({ inKey }) => inKey), hashOf(() => true)];
    const listed = columns.filter((column) => column.listed);
    this.place = (row) => key(row).slice(0, PLACE_DIGITS);
    this.unlisted = hashOf((column) => !column.listed);
    this.listed = (row) => listed.map((column) => textOf(column, row));
    this.checksum = (row) => BigInt(`0x${all(row).slice(0, CHECKSUM_DIGITS)}`);
  }
}

function hasher(columns: TextColumn[], algorithm: string): (row: Texts) => string {
  const hasFloat = columns.some(({ type }) => type?.kind === 'float');
  return (row) => {
    let joined = '';
    for (const column of columns) {
      const text = textOf(column, row);
      joined += `${text === null ? 'N' : column.freeText ? hash(algorithm, text) : text}|`;
    }
    return hash(algorithm, hasFloat ? joined.replaceAll('.0|', '|').replaceAll('e+', 'e') : joined);
  };
}

function textOf({ at, type, trim, replacedBy }: TextColumn, row: Texts): string | null {
  const text = row[at] ?? null;
  if (text === null) return null;
  if (replacedBy !== undefined) return replacedBy;
  if (trim === 'spaces') return text.replace(/ +$/, '');
  const trimmed = trim === 'zeros' && text.includes('.') ? text.replace(/\.?0*$/, '') : text;
  // Only a float has a negative zero.
  return trimmed === '-0' && (type?.kind === 'integer' || type?.kind === 'decimal') ? '0' : trimmed;
}
