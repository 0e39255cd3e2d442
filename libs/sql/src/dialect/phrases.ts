import type { Column } from '#model';

export interface RowWindow {
  orderBy?: string;
  limit?: number;
  offset?: number;
}

/**
 * The small forms that databases word differently, here in PostgreSQL's words. Shared statements use nothing else that
 * is not common to all: no AS before a table's alias, no condition as a value, no bare name that begins with `_`.
 */
export abstract class Phrases {
  /** False where a condition is no value, and a boolean column holds 1 or 0. */
  readonly hasBooleans: boolean = true;
  readonly hasFullJoin: boolean = true;

  readonly emptyTextIsNull: boolean = false;
  /** What follows FROM in a query that reads no table. */
  readonly oneRow: string = '(SELECT 1 AS one) once';
  /** What follows ORDER BY when any order will do, if `row_number` demands one. */
  readonly anyOrder: string | undefined = undefined;
  /** A timestamptz. */
  readonly now: string = 'CURRENT_TIMESTAMP';
  /** What an update sets a column to, to give it its default. */
  readonly defaultValue: string = 'DEFAULT';

  /** The name that the catalogue has for a lower-case one that is written without quotes. */
  folded(name: string): string {
    return name;
  }

  /** What ends a query that has an order, a limit or an offset. */
  window({ orderBy, limit, offset }: RowWindow): string {
    return [
      ...(orderBy === undefined ? [] : [`ORDER BY ${orderBy}`]),
      ...(limit === undefined && !offset ? [] : [`LIMIT ${limit ?? Number.MAX_SAFE_INTEGER}`]),
      ...(offset ? [`OFFSET ${offset}`] : []),
    ].join(' ');
  }

  /** Gives one of the query's rows, if it has any. */
  anyRowOf(query: string): string {
    return `${query} ${this.window({ limit: 1 })}`;
  }

  /** `select` lacks only its WHERE. Gives the rows for which either holds; `exists` is a correlated subquery. */
  whereEither(select: string, condition: string, exists: string): string {
    return `${select} WHERE ${condition} OR ${exists}`;
  }

  /** Gives a row that begins with `values` for each group that has several of `rows`, which is `FROM … WHERE …`. */
  repeatedGroups(values: string[], rows: string, groups: string[]): string {
    return `SELECT ${values.join(', ')} ${rows} GROUP BY ${groups.join(', ')} HAVING count(*) > 1`;
  }

  /** Where a cast cannot give every type: a query with these columns and no rows. */
  noRows?(columns: Column[]): string;

  /** NULL as a column of a query. */
  nullOf(_column: Column): string {
    return 'NULL';
  }

  rowNumber(partitionBy?: string, orderBy: string | undefined = this.anyOrder): string {
    const clauses = [partitionBy && `PARTITION BY ${partitionBy}`, orderBy && `ORDER BY ${orderBy}`];
    return `row_number() OVER (${clauses.filter(Boolean).join(' ')})`;
  }

  /** A value of a boolean column. */
  truth(value: boolean): string {
    return this.hasBooleans ? String(value).toUpperCase() : String(Number(value));
  }

  /** Of a condition that is never NULL. */
  protected asValue(condition: string): string {
    return this.hasBooleans ? `(${condition})` : `CASE WHEN ${condition} THEN 1 ELSE 0 END`;
  }

  /** True if they differ or just one is NULL. Otherwise it is false or NULL, so it must not be negated. */
  differs(a: string, b: string): string {
    if (this.hasBooleans) return `${a} IS DISTINCT FROM ${b}`;
    return `(${a} <> ${b} OR ${this.asValue(`${a} IS NULL`)} <> ${this.asValue(`${b} IS NULL`)})`;
  }

  /** There may be thousands of items. */
  isAmong(value: string, items: string[]): string {
    return `${value} IN (${items.join(', ')})`;
  }

  /** Never negative. */
  modulo(value: string, divisor: number): string {
    return `(${value} % ${divisor} + ${divisor}) % ${divisor}`;
  }

  /** `value` is of the column's type. `text` must spell the result so that `boundLiteral` reads it. */
  minusSeconds(value: string, seconds: number, _column: Column): string {
    return `${value} - INTERVAL '${seconds}' SECOND`;
  }

  firstCharacters(text: string, count: number): string {
    return `substr(${text}, 1, ${count})`;
  }

  /** `character` is a space, a point or a digit. */
  trimEnd(text: string, character: string): string {
    return `trim(TRAILING '${character}' FROM ${text})`;
  }

  /** A number's text, less the zeros that end its fraction, and then its point. */
  trimFraction(text: string): string {
    return `CASE WHEN ${text} LIKE '%.%' THEN ${this.trimEnd(this.trimEnd(text, '0'), '.')} ELSE ${text} END`;
  }

  /** Of two texts, neither of them NULL. */
  concat(a: string, b: string): string {
    return `concat(${a}, ${b})`;
  }

  /** Of any number of texts, none of them NULL, with a `|` after each. */
  joinTexts(texts: string[]): string {
    const rest = texts.length > MOST_ARGUMENTS ? this.joinTexts(texts.slice(MOST_ARGUMENTS)) : "''";
    return `concat_ws('|', ${[...texts.slice(0, MOST_ARGUMENTS), rest].join(', ')})`;
  }
}

/** A function of PostgreSQL takes 100. */
const MOST_ARGUMENTS = 90;

/** `window` as the standard has it. */
export function standardWindow({ orderBy, limit, offset }: RowWindow): string {
  return [
    ...(orderBy === undefined ? [] : [`ORDER BY ${orderBy}`]),
    ...(offset === undefined ? [] : [`OFFSET ${offset} ROWS`]),
    ...(limit === undefined ? [] : [`FETCH FIRST ${limit} ROWS ONLY`]),
  ].join(' ');
}
