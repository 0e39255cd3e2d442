import {
  type Column,
  type ColumnType,
  isTemporal,
  MillraceError,
  roundValue,
  showValue,
  type TableName,
  TEXT,
  type ValueLimits,
} from '#connector-api';
import { Dialect, type TableIndex, type Update, UserSql } from '#connector-api/database';
import { fitValue } from '#connector-api/values';
import { toText } from './text-form.js';
import { affinityOf, declarationOf, declaredType, limitsOfDeclared } from './types.js';

export const SCHEMA = 'main';

/** Ends the native type's name of a text column that was declared as something else, and so has no useful order. */
export const MIXED = ' with other values';

export const sqliteSql = new UserSql({
  opaque: [/'[^']*'?/y, /"[^"]*"?/y, /`[^`]*`?/y, /\[[^\]]*\]?/y, /--[^\n]*/y, /\/\*.*?(?:\*\/|$)/sy],
  nestedComments: false,
  lineComment: /--/,
  nameQuotes: '"`[',
});

/** What a table would do by itself to a row that another database refuses. */
export interface TableHabits {
  /** Whether a constraint says ON CONFLICT, and so may drop or replace rows without an error. */
  resolvesConflicts: boolean;
  /** Its INTEGER PRIMARY KEY, which gets a new number in place of a NULL. */
  numberedColumn?: string;
}

/** The dialect of SQLite. The functions named `millrace_…` are those of `process/functions.ts`. */
export class SqliteDialect extends Dialect {
  readonly system = 'sqlite';
  readonly rowId = '_rowid_';
  readonly textType = 'TEXT';
  override readonly userSql = sqliteSql;
  override readonly versionQuery = "SELECT 'SQLite ' || sqlite_version()";
  override readonly hasSavepoints = true;
  override readonly now = "strftime('%Y-%m-%d %H:%M:%f+00', 'now')";
  override readonly defaultValue = 'NULL';
  /** By the table's name as SQL. A session notes them when it reads a table's structure, before it writes any row. */
  readonly habits = new Map<string, TableHabits>();

  protected nativeType(type: ColumnType): string | undefined {
    return declarationOf(type);
  }

  columnType(nativeName: string): ColumnType {
    return declaredType(nativeName) ?? TEXT;
  }

  limitsOf({ native }: Column): ValueLimits {
    return limitsOfDeclared(native.name);
  }

  toText(value: string, column: Column): string {
    return toText(value, column);
  }

  protected exactText(value: string): string {
    return `${value} COLLATE BINARY`;
  }

  hexToInteger(digits: string): string {
    return `millrace_hex_number(${digits})`;
  }

  rewrites(): undefined {
    return undefined;
  }

  jsonObject(fields: [name: string, text: string][]): string {
    const members = fields.map(
      ([name, text]) => `${this.literal(`${JSON.stringify(name)}:`)} || json_quote('' || ${text})`,
    );
    return `'{' || ${joined(members, ',')} || '}'`;
  }

  protected override foldTypeName(typeName: string): string {
    return typeName.toUpperCase();
  }

  override valueLiteral(text: string, column: Column): string {
    const { name, type, native } = column;
    const fitted = fitValue(isTemporal(type) ? roundValue(text, type) : text, type, type, {});
    if (fitted === undefined)
      throw new MillraceError('bad_value', `${showValue(text)} is no value of ${name} (${native.name})`);
    if (type.kind === 'boolean') return this.truth(fitted === 'true');
    if (type.kind === 'binary') return `unhex(${this.literal(fitted.slice(2))})`;
    if (type.kind === 'decimal' && affinityOf(native.name) === 'text') return this.toText(this.literal(fitted), column);
    return this.boundLiteral(fitted, column);
  }

  /** SQLite's own CAST makes a number of a date or a UUID, whose types have numeric affinity. */
  override cast(value: string, { type }: Column): string {
    if (type.kind === 'integer' || type.kind === 'float') return `CAST(${value} AS ${declarationOf(type)})`;
    return type.kind === 'text' ? this.text(value) : value;
  }

  override converted(value: string, from: Column, to: Column): string {
    const text = this.toText(value, from);
    if (!isTemporal(to.type))
      return to.type.kind === 'text' || affinityOf(to.native.name) === 'text' ? this.toText(text, to) : value;
    const length = to.type.kind === 'date' ? 10 : 20 + ('precision' in to.type ? to.type.precision : 0);
    return this.toText(`rtrim(substr(replace(${text}, '+00', ''), 1, ${length}), '.')`, to);
  }

  override boundText(value: string, column: Column): string {
    return this.toText(value, column);
  }

  override boundLiteral(text: string, { type: { kind } }: Column): string {
    // As text, a day would sort before its own midnight.
    if (kind === 'date') return this.literal(text.replace(/ 00:00:00$/, ''));
    if (!['integer', 'decimal', 'float'].includes(kind) || !Number.isFinite(Number(text))) return this.literal(text);
    const isWhole = kind !== 'float' && /^-?\d{1,19}$/.test(text);
    // SQLite does not always read a literal as the nearest float.
    return isWhole ? `(${text})` : `CAST(millrace_float(${this.literal(text)}) AS REAL)`;
  }

  override inOrder(value: string, column: Column): string {
    const { kind } = column.type;
    if (kind === 'float')
      return `CASE ${value} WHEN 9e999 THEN 'Infinity' WHEN -9e999 THEN '-Infinity' ELSE ${value} END`;
    return isTemporal(column.type) || kind === 'time' || kind === 'uuid' ? this.toText(value, column) : value;
  }

  override canRange({ type, native }: Column): boolean {
    return !native.name.endsWith(MIXED) && !(type.kind === 'decimal' && affinityOf(native.name) === 'text');
  }

  override comparable(value: string, { type, native }: Column): string {
    const isNumberAsText = type.kind === 'decimal' && affinityOf(native.name) === 'text';
    return isNumberAsText ? `millrace_sort_key(${value})` : value;
  }

  override nullSafeEquals(a: string, b: string): string {
    return `${a} IS ${b}`;
  }

  override minusSeconds(value: string, seconds: number): string {
    return `datetime(substr(${value}, 1, 19), '-${Math.ceil(seconds)} seconds') || substr(${value}, 20)`;
  }

  override trimEnd(text: string, character: string): string {
    return `rtrim(${text}, '${character}')`;
  }

  override joinTexts(texts: string[]): string {
    return joined([...texts, "''"], '|');
  }

  override hash(texts: string[]): string {
    return this.md5(
      joined(
        texts.map((text) => `ifnull('"' || replace(${text}, '"', '""') || '"', 'N')`),
        ',',
      ),
    );
  }

  /** The text is passed as bytes, and never as none, since the driver ends a text at a NUL and takes no bytes for NULL. */
  override md5(text: string): string {
    return `millrace_md5(CAST('.' || ${text} AS BLOB))`;
  }

  override sumOfHashes(number: string): string {
    return `millrace_sum(${number})`;
  }

  /** Takes the lock for writing at once. A transaction that has read first could not wait for it. */
  override begin(): string {
    return 'BEGIN IMMEDIATE';
  }

  override insertInto(table: string, columns: string[]): string {
    return `INSERT ${this.conflictClause(table)}INTO ${table} (${this.identifiers(columns)})`;
  }

  override insertRows(table: string, columns: Column[], query: string): string {
    const numbered = this.habits.get(table)?.numberedColumn;
    if (!columns.some(({ name }) => name === numbered)) return super.insertRows(table, columns, query);
    const refusal = `millrace_fail('bad_value', ${this.literal(`NOT NULL constraint failed: ${numbered}`)})`;
    const names = columns.map(({ name }) => this.identifier(name));
    const values = names.map((name, at) => (columns[at]?.name === numbered ? `ifnull(${name}, ${refusal})` : name));
    const rows = `WITH _millrace_rows (${names.join(', ')}) AS (${query})`;
    return super.insertRows(table, columns, `${rows} SELECT ${values.join(', ')} FROM _millrace_rows`);
  }

  override update(update: Update): string {
    return super.update({ ...update, table: this.conflictClause(update.table) + update.table });
  }

  override truncate(table: string): string {
    return `DELETE FROM ${table}`;
  }

  override createSchema(name: string): undefined {
    if (name === SCHEMA) return undefined;
    throw new MillraceError(
      'invalid_config',
      `a SQLite file has no schemas, so leave out "${name}" or name "${SCHEMA}"`,
    );
  }

  /** A primary key takes NULLs unless its columns forbid them. */
  override createTable(table: string, columns: Column[], index: TableIndex | null): string {
    const key = index?.kind === 'primary key' ? index.columns : [];
    const parts = columns.map((column) => this.definitions([column]) + (key.includes(column.name) ? ' NOT NULL' : ''));
    if (key.length > 0) parts.push(`PRIMARY KEY (${this.identifiers(key)})`);
    return `CREATE TABLE ${table} (${parts.join(', ')})`;
  }

  override indexFilledTable(table: string, { kind, columns }: TableIndex): string[] {
    return kind === 'index' ? [this.createIndex(table, columns)] : [];
  }

  /** SQLite joins only by nested loops, so the key needs an index. */
  override createWorkTable(table: string, columns: Column[], key: string[]): string {
    const create = this.createTable(table, columns, null);
    return key.length > 0 ? `${create}; ${this.createIndex(table, key)}` : create;
  }

  /** Statistics would add a table to the user's file. */
  override analyze(): string[] {
    return [];
  }

  /** The value is converted by its text, which is the same in the narrower type but for zeros at its end. */
  override changeType(table: string, column: Column): string {
    const [name, wider] = [this.identifier(column.name), '_millrace_wider'];
    const value =
      affinityOf(column.native.name) === 'text' || isTemporal(column.type) ? this.toText(name, column) : name;
    return [
      this.addColumn(table, { ...column, name: wider }),
      `UPDATE ${table} SET ${wider} = ${value}`,
      `ALTER TABLE ${table} DROP COLUMN ${name}`,
      `ALTER TABLE ${table} RENAME COLUMN ${wider} TO ${name}`,
    ].join('; ');
  }

  /** Names a table of the file, whose only schema is `main`. */
  own(name: TableName['name']): string {
    return this.table({ schema: SCHEMA, name });
  }

  private conflictClause(table: string): string {
    return this.habits.get(table)?.resolvesConflicts ? 'OR ABORT ' : '';
  }

  /** The index gets the schema, and its table must not repeat it. */
  private createIndex(table: string, columns: string[]): string {
    const bare = table.slice(`"${SCHEMA}".`.length);
    return `CREATE INDEX "${SCHEMA}"."_millrace_key_${bare.slice(1)} ON ${bare} (${this.identifiers(columns)})`;
  }
}

/** A function takes at most 1,000 arguments, and an expression may be no deeper than that. */
const MOST_ARGUMENTS = 200;

/** Concatenates any number of texts, none of which is NULL. */
export function joined(texts: string[], separator: string): string {
  const rest = texts.length > MOST_ARGUMENTS ? [joined(texts.slice(MOST_ARGUMENTS), separator)] : [];
  return `concat(${[...texts.slice(0, MOST_ARGUMENTS), ...rest].join(`, '${separator}', `) || "''"})`;
}
