import {
  addedColumn,
  type Column,
  type ColumnType,
  commonType,
  isTemporal,
  MillraceError,
  type TableIndex,
  type TableName,
  type TargetCapabilities,
  type ValueLimits,
} from '#model';
import { Phrases } from './phrases.js';
import { STANDARD_SYNTAX } from './read/sql-syntax.js';
import { UserSql } from './read/user-sql.js';

/** Names and values in these are already SQL. */
export interface Update {
  table: string;
  alias: string;
  set: [column: string, value: string][];
  /** Another table or a subquery, with its alias. `on` names no column that is set, as Oracle's MERGE demands. */
  join?: { from: string; on: string };
  /** With it, no row of `table` has two partners. */
  where: string;
}

/** How a database stores, spells and changes values. Everything here returns text and does no I/O. */
export abstract class Dialect extends Phrases {
  /** Matches `native.system` of the columns that this database describes. */
  abstract readonly system: string;
  /** A column that identifies a row of a work table within one statement. `createWorkTable` may have to add it. */
  abstract readonly rowId: string;
  abstract readonly textType: string;
  /** False where DDL and TRUNCATE commit, and so must stay out of the apply transaction. */
  readonly transactionalDdl: boolean = true;
  /** Whether DROP TABLE and CREATE TABLE can be rolled back, though other DDL cannot. */
  readonly recreatesInTransaction: boolean = false;
  /** Whether the server stores the names of tables and schemas in lower case, however they are quoted. */
  readonly foldsTableNames: boolean = false;
  /** Whether a work table can be made into the target inside the apply transaction. */
  readonly promotesWorkTables: boolean = false;
  /** Whether a transaction can go on after an error, by ROLLBACK TO SAVEPOINT. */
  readonly hasSavepoints: boolean = false;
  /** Whether a foreign key is checked as each row is written, so that a parent must come before its child. */
  readonly checksForeignKeysByRow: boolean = false;
  /** Whether an index gives the values of its first column in order. */
  readonly sortsByIndex: boolean = true;
  /** Where the database numbers every change of a row: such a column, and the lowest number that may still commit. */
  readonly rowVersion?: { column: Column; lowestActive: string };
  readonly userSql: UserSql = new UserSql(STANDARD_SYNTAX);

  /** The native type for a type of the closed set, or undefined if none holds all its values. */
  protected abstract nativeType(type: ColumnType): string | undefined;
  /** The inverse. */
  abstract columnType(nativeName: string): ColumnType;
  abstract limitsOf(column: Column): ValueLimits;
  /** The value as the one text spelling of its type. */
  abstract spell(value: string, column: Column): string;
  /** Text that compares byte by byte, whatever the collation. */
  protected abstract exactText(value: string): string;
  /** From at most 15 hex digits. */
  abstract hexToInteger(digits: string): string;
  abstract rewrites(column: Column): ReturnType<TargetCapabilities['rewrites']>;
  /** JSON text, from names and SQL texts. */
  abstract jsonObject(fields: [name: string, text: string][]): string;

  /** The column that a table made by Millrace has for `column`: the same type, a wider one, or text. */
  storedAs(column: Column): Column {
    const own = column.native.system === this.system && column.native.builtIn;
    const name = own ? column.native.name : (this.nativeType(column.type) ?? this.textType);
    return { ...this.nativeColumn(column.name, name), nullable: column.nullable };
  }

  declaredAs(name: string, typeName: string): Column {
    const type = commonType(typeName);
    return type ? this.storedAs(addedColumn(name, type)) : this.nativeColumn(name, this.foldTypeName(typeName));
  }

  /** In the letter case that the catalogue has. */
  protected foldTypeName(typeName: string): string {
    return typeName.toLowerCase();
  }

  private nativeColumn(name: string, typeName: string): Column {
    const native = { system: this.system, name: typeName, builtIn: true };
    return { name, nullable: true, type: this.columnType(typeName), native };
  }

  identifier(name: string): string {
    return `"${withoutNul(name).replaceAll('"', '""')}"`;
  }

  identifiers(names: string[]): string {
    return names.map((name) => this.identifier(name)).join(', ');
  }

  table({ schema, name }: TableName): string {
    return schema === undefined ? this.identifier(name) : `${this.identifier(schema)}.${this.identifier(name)}`;
  }

  /** The table as a statement reads or changes its rows, on request without those of tables that inherit from it. */
  rowsOf(table: TableName, ownRowsOnly = false): string {
    return `${ownRowsOnly ? 'ONLY ' : ''}${this.table(table)}`;
  }

  /** The name under which the catalogue lists a table or a schema that was created with this one. */
  storedName(name: string): string {
    return this.foldsTableNames ? name.toLowerCase() : name;
  }

  literal(text: string | null): string {
    return text === null ? 'NULL' : `'${withoutNul(text).replaceAll("'", "''")}'`;
  }

  /** A value of the column, from the one spelling of its type. */
  valueLiteral(text: string, column: Column): string {
    return this.cast(this.literal(text), column);
  }

  cast(value: string, { native }: Column): string {
    return `CAST(${value} AS ${native.name})`;
  }

  /** A value of the column `from`, in the type of `to`. */
  converted(value: string, _from: Column, to: Column): string {
    return this.cast(value, to);
  }

  /** As this database spells it, and reads it back from a literal. */
  text(value: string): string {
    return `CAST(${value} AS ${this.textType})`;
  }

  /** A cursor's value as a watermark keeps it. */
  boundText(value: string, _column: Column): string {
    return this.text(value);
  }

  /** The inverse. A bare string takes the cursor's type, which in today's file may be narrower, and round 2.5 up to 3. */
  boundLiteral(text: string, { type: { kind } }: Column): string {
    if ((kind === 'integer' || kind === 'decimal') && /^-?\d+(\.\d+)?$/.test(text)) return text;
    return `${kind === 'date' && text.includes(':') ? 'TIMESTAMP ' : ''}${this.literal(text)}`;
  }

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
    return this.text(this.spell(value, column));
  }

  /** What `hash` takes for a value. */
  hashedText(value: string, column: Column): string {
    return this.text(this.spell(value, column));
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
    return this.text(this.spell(value, column));
  }

  begin(): string {
    return 'BEGIN';
  }

  /** Whether a user's statement cannot run inside a transaction, or would end it. */
  endsTransaction(statement: string): boolean {
    return /^(commit|rollback|end|abort|begin|start|vacuum|checkpoint|(create|drop|reindex)\b[\w\s]*\bconcurrently)\b/i.test(
      statement,
    );
  }

  insertInto(table: string, columns: string[]): string {
    return `INSERT INTO ${table} (${this.identifiers(columns)})`;
  }

  /** `query` gives a value for each of the columns. */
  insertRows(table: string, columns: Column[], query: string): string {
    const names = columns.map(({ name }) => name);
    return `${this.insertInto(table, names)} ${query}`;
  }

  update({ table, alias, set, join, where }: Update): string {
    const changes = set.map(([column, value]) => `${column} = ${value}`).join(', ');
    return `UPDATE ${table} AS ${alias} SET ${changes} ${join ? `FROM ${join.from} WHERE ${join.on} AND` : 'WHERE'} ${where}`;
  }

  delete(table: string, alias: string, where: string): string {
    return `DELETE FROM ${table} AS ${alias} WHERE ${where}`;
  }

  /** Statements to put around joins on computed values, whose rows the optimiser would guess to be very few. */
  readonly withoutNestedLoops?: { before: string; after: string };

  /** The same UPDATE or DELETE, during which foreign keys are neither checked nor cascaded. */
  ignoringForeignKeys?(statement: string): string;

  /** Makes a temporary table from a query, without ending the transaction. `name` is how SQL refers to it. */
  temporaryTable?(table: TableName, query: string): { name: string; create: string[] };

  /** Undefined where it would commit. */
  truncate(table: string): string | undefined {
    return this.transactionalDdl ? `TRUNCATE TABLE ${table}` : undefined;
  }

  /** Statements that get what TRUNCATE and ALTER need, or give up soon: while they wait, every reader does. */
  lockBriefly?(table: string): string[];

  /**
   * Only where keys are not enforced: a statement after which other writers of the table wait for this transaction.
   * It gives undefined where nothing but changing a row is sure to take a lock.
   */
  holdWriters?(table: string): string | undefined;

  /** `index` is for a database that must make it now, since it cannot in `indexFilledTable`. */
  createTable(table: string, columns: Column[], _index: TableIndex | null): string {
    return `CREATE TABLE ${table} (${this.definitions(columns)})`;
  }

  /** For bookkeeping. The names in `key` need no quotes. */
  createKeyedTable(table: string, columns: Column[], key: string[]): string {
    return `CREATE TABLE ${table} (${this.definitions(columns)}, PRIMARY KEY (${key.join(', ')}))`;
  }

  /** Undefined where a schema is a user. */
  createSchema(name: string): string | undefined {
    return `CREATE SCHEMA ${this.table({ name })}`;
  }

  /** If it exists. */
  dropTable(table: string): string {
    return `DROP TABLE IF EXISTS ${table}`;
  }

  /** Where DDL commits: gives a table another name in its schema. */
  renameTable?(table: TableName, name: string): string;

  /** An index is built faster at once than row by row. */
  indexFilledTable(table: string, { kind, columns }: TableIndex): string[] {
    const list = this.identifiers(columns);
    return [kind === 'index' ? `CREATE INDEX ON ${table} (${list})` : `ALTER TABLE ${table} ADD PRIMARY KEY (${list})`];
  }

  /** It must have `rowId`. It is joined by the columns named in `key`. A `lasting` one may become the target. */
  createWorkTable(table: string, columns: Column[], _key: string[], _lasting: boolean): string {
    return this.createTable(table, columns, null);
  }

  /** For a work table that becomes the target: statements that undo what `createWorkTable` set. */
  keepWorkTable(_table: string): string[] {
    return [];
  }

  /** The same statements in as few round trips as the driver allows. Their row counts are lost. */
  atOnce(statements: string[]): string[] {
    return statements;
  }

  alterTable(table: string, alterations: string[]): string[] {
    return alterations.map((alteration) => `ALTER TABLE ${table} ${alteration}`);
  }

  dropWorkTable(table: string): string[] {
    return [this.dropTable(table)];
  }

  /** Statements, for inside a transaction, that let the optimiser know a freshly filled table. */
  analyze(table: string, _columns?: string[]): string[] {
    return [`ANALYZE ${table}`];
  }

  addColumn(table: string, column: Column): string {
    return `ALTER TABLE ${table} ADD COLUMN ${this.definitions([column])}`;
  }

  changeType(table: string, column: Column): string {
    const name = this.identifier(column.name);
    return `ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${declaration(column)} USING ${this.cast(name, column)}`;
  }

  definitions(columns: Column[]): string {
    return columns.map((column) => `${this.identifier(column.name)} ${declaration(column)}`).join(', ');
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

function declaration({ native, collation }: Column): string {
  return collation === undefined ? native.name : `${native.name} COLLATE ${collation}`;
}

function withoutNul(text: string): string {
  if (text.includes('\0')) throw new MillraceError('bad_value', 'a name or a watermark holds a NUL character');
  return text;
}
