import { type Column, type ColumnType, isTemporal, MillraceError } from '#model';
import { Quoting } from './quoting.js';

/** Hash functions that are faster than MD5, and that give the same results only in databases of one kind. */
export interface OwnHashes {
  /** Hashes texts to 16 hex digits. */
  ofKey(texts: string[]): string;
  /** Hashes values of any built-in type, exactly as they are stored, to an integer. */
  ofRow(values: string[]): string;
}

/** How a dialect compares, sorts and hashes values without losing a difference between them. */
export abstract class Comparisons extends Quoting {
  /** Whether an index gives the values of its first column in order. */
  readonly sortsByIndex: boolean = true;
  /**
   * Set for a database that numbers every change of a row. It has the type of such a column, and SQL for the lowest
   * number that may still commit.
   */
  readonly rowVersion?: { column: Column; lowestActive: string };

  readonly ownHashes?: OwnHashes;
  /** Set if the server has no MD5, so that `hash` gives other results than on a server of its kind that has. */
  readonly lacksMd5: boolean = false;

  abstract toText(value: string, column: Column): string;
  protected abstract exactText(value: string): string;
  abstract hexToInteger(digits: string): string;

  /**
   * Returns a form of the value that equals only the very same value. Plain `=` also takes 1.0 for 1.00, and 0 for -0.
   */
  exact(value: string, { type }: Column): string {
    const byText = ['text', 'float', 'json', 'other'].includes(type.kind) || (type.kind === 'decimal' && !type.digits);
    return byText ? this.exactText(value) : value;
  }

  /**
   * Returns the value in a form that can be sorted and counted, since some databases can do neither with a large
   * object.
   */
  comparable(value: string, _column: Column): string {
    return value;
  }

  /** Returns a column as a user's own comparison or grouping must name it, which is not as it is for a large object. */
  asOperand(value: string, _column: Column): string {
    return value;
  }

  /** Returns a form of the value that `=` and GROUP BY accept. */
  asKey(value: string, column: Column): string {
    return column.type.kind === 'json' || column.type.kind === 'other' ? this.exact(value, column) : value;
  }

  /** Returns a condition that two values are the same key. It does not hold for NULLs. */
  sameKey(a: string, b: string, column: Column): string {
    return `${this.asKey(a, column)} = ${this.asKey(b, column)}`;
  }

  /**
   * Compares two `asKey` values, with NULL equal to NULL. The condition must allow a hash, merge or index join, whereas
   * IS NOT DISTINCT FROM forces a nested loop.
   */
  nullSafeEquals(a: string, b: string, column: Column): string {
    const standIn = this.standIn(column);
    return `coalesce(${a}, ${standIn}) = coalesce(${b}, ${standIn}) AND ${this.asValue(`${a} IS NULL`)} = ${this.asValue(`${b} IS NULL`)}`;
  }

  /**
   * Returns a value to substitute for NULL in a comparison. Any `asKey` value will do, because NULLs are also compared
   * separately.
   */
  protected standIn({ type }: Column): string {
    return this.literal(STAND_INS[type.kind] ?? '');
  }

  /**
   * Returns a condition that `from` and `to` differ in any way, so that writing one over the other would change the
   * column.
   */
  changes(from: string, to: string, column: Column): string {
    return this.differs(this.exact(from, column), this.exact(to, column));
  }

  /** A form of the text that sorts by its bytes in UTF-8. */
  inByteOrder(text: string, column: Column): string {
    return this.exact(text, column);
  }

  /**
   * Whether the column's values compare with literals of their own `text` in the order in which they sort. Cursors and
   * range partitions need this.
   */
  canRange(_column: Column): boolean {
    return true;
  }

  /** Returns the text forms of the values of this type that lie beyond all others, and so cannot be a watermark. */
  nonFiniteValues(type: ColumnType): string[] {
    if (type.kind === 'float') return ['NaN', 'Infinity', '-Infinity'];
    return isTemporal(type) ? ['infinity', '-infinity'] : [];
  }

  /**
   * Returns a condition for values that sort among the others but are read as NULL, or undefined if the type has none.
   */
  isInvalid?(value: string, column: Column): string | undefined;

  /** Returns a cursor in a form that sorts by its value, for a database that stores one value in several spellings. */
  inOrder(value: string, _column: Column): string {
    return value;
  }

  /** A form of a cursor that keeps its order in another database, where its own type would become text. */
  sortable(sql: string, column: Column): { sql: string; column: Column } {
    return { sql, column };
  }

  /** Returns the value as text for an error message, in a type that `min` accepts. */
  shownText(value: string, column: Column): string {
    return this.text(this.toText(value, column));
  }

  /** Returns the value as the text to pass to `hash`. */
  hashedText(value: string, column: Column): string {
    return this.text(this.toText(value, column));
  }

  /** Hashes the texts to 32 hex digits. Different lists of texts and NULLs give different hashes. */
  hash(texts: string[]): string {
    return `md5(${this.text(`ROW(${texts.join(', ')})`)})`;
  }

  /** As `hash`, for a stored result that must never change. It may fail where `hash` would give another. */
  lastingHash(texts: string[]): string {
    return this.hash(texts);
  }

  /**
   * Hashes the texts to an integer that can be summed over many rows. Returns undefined if the database has no hash
   * function.
   */
  rowChecksum(texts: string[]): string | undefined {
    return this.hexToInteger(this.firstCharacters(this.hash(texts), 15));
  }

  /** Sums the results of `hexToInteger` over a group of rows. The sum may need more than 64 bits. */
  sumOfHashes(number: string): string {
    return `sum(${number})`;
  }

  /**
   * Returns the MD5 of the text in UTF-8, which is the same in every database. `column` is given if the text is a value
   * of that column.
   */
  md5(text: string, _column?: Column): string {
    return `md5(${text})`;
  }

  /** Takes the place of `md5` in a comparison with a server that lacks it. */
  sha256(_text: string): string {
    throw new MillraceError('invalid_config', 'it can be compared only with a server that has the function MD5');
  }

  /** Returns exactly the text that a read of the value delivers. */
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
