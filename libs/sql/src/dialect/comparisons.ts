import { type Column, type ColumnType, isTemporal } from '#model';
import { Quoting } from './quoting.js';

/** How a dialect compares, sorts and hashes values without losing a difference between them. */
export abstract class Comparisons extends Quoting {
  /** Whether an index gives the values of its first column in order. */
  readonly sortsByIndex: boolean = true;
  /** Where the database numbers every change of a row: such a column, and the lowest number that may still commit. */
  readonly rowVersion?: { column: Column; lowestActive: string };

  abstract toText(value: string, column: Column): string;
  protected abstract exactText(value: string): string;
  abstract hexToInteger(digits: string): string;

  /** A form of the value that is equal only to the very same value: `=` also joins 1.0 and 1.00, or 0 and -0. */
  exact(value: string, { type }: Column): string {
    const byText = ['text', 'float', 'json', 'other'].includes(type.kind) || (type.kind === 'decimal' && !type.digits);
    return byText ? this.exactText(value) : value;
  }

  /** The value itself, in a form that can be sorted and counted, which a large object cannot everywhere. */
  comparable(value: string, _column: Column): string {
    return value;
  }

  /** A form of the value that `=` and GROUP BY take. */
  asKey(value: string, column: Column): string {
    return column.type.kind === 'json' || column.type.kind === 'other' ? this.exact(value, column) : value;
  }

  /** Whether the two are one key, if neither is NULL. */
  sameKey(a: string, b: string, column: Column): string {
    return `${this.asKey(a, column)} = ${this.asKey(b, column)}`;
  }

  /** Of two `asKey` values. It must stay a hash, merge or index join: IS NOT DISTINCT FROM is a nested loop. */
  nullSafeEquals(a: string, b: string, column: Column): string {
    const standIn = this.standIn(column);
    return `coalesce(${a}, ${standIn}) = coalesce(${b}, ${standIn}) AND ${this.asValue(`${a} IS NULL`)} = ${this.asValue(`${b} IS NULL`)}`;
  }

  /** Any `asKey` value of the column will do: it only stands in for NULL, which is compared apart. */
  protected standIn({ type }: Column): string {
    return this.literal(STAND_INS[type.kind] ?? '');
  }

  /** Whether a value of the column would change. */
  changes(from: string, to: string, column: Column): string {
    return this.differs(this.exact(from, column), this.exact(to, column));
  }

  /** A form of the text that sorts by its bytes in UTF-8. */
  inByteOrder(text: string, column: Column): string {
    return this.exact(text, column);
  }

  /** Whether its values compare with the literals of their own `text` as they sort, which cursors and ranges need. */
  canRange(_column: Column): boolean {
    return true;
  }

  /** Spellings of the values of this type that lie beyond all others, and so can be no watermark. */
  nonFiniteValues(type: ColumnType): string[] {
    if (type.kind === 'float') return ['NaN', 'Infinity', '-Infinity'];
    return isTemporal(type) ? ['infinity', '-infinity'] : [];
  }

  /** A condition for values that sort among the others, but are read as NULL. Undefined if the type has none. */
  isInvalid?(value: string, column: Column): string | undefined;

  /** A form of a cursor that keeps its order in another database, where its own type would become text. */
  sortable(sql: string, column: Column): { sql: string; column: Column } {
    return { sql, column };
  }

  /** A value as a message shows it: text that `min` takes. */
  shownText(value: string, column: Column): string {
    return this.text(this.toText(value, column));
  }

  /** What `hash` takes for a value. */
  hashedText(value: string, column: Column): string {
    return this.text(this.toText(value, column));
  }

  /** 32 hex digits, which differ for any two lists of texts and NULLs. */
  hash(texts: string[]): string {
    return `md5(${this.text(`ROW(${texts.join(', ')})`)})`;
  }

  /** An integer that differs with the texts, to be summed over many rows. Undefined where there is no hash function. */
  rowChecksum(texts: string[]): string | undefined {
    return this.hexToInteger(this.firstCharacters(this.hash(texts), 15));
  }

  /** Of the text in UTF-8, and so the same in every database. `column` is given if the text is its value. */
  md5(text: string, _column?: Column): string {
    return `md5(${text})`;
  }

  /** The very text that a read of the value delivers. */
  deliveredText(value: string, column: Column): string {
    return this.text(this.toText(value, column));
  }
}

const STAND_INS: Partial<Record<ColumnType['kind'], string>> = {
  boolean: 'false',
  integer: '0',
  decimal: '0',
  float: '0',
  date: '2000-01-01',
  time: '00:00:00',
  timestamp: '2000-01-01 00:00:00',
  timestamptz: '2000-01-01 00:00:00+00',
  uuid: '00000000-0000-0000-0000-000000000000',
};
