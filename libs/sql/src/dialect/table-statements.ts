import type { Column, TableIndex, TableName } from '#model';
import { RowStatements } from './row-statements.js';

/** How a dialect makes, alters and drops tables. */
export abstract class TableStatements extends RowStatements {
  /** False where DDL and TRUNCATE commit, and so must stay out of the apply transaction. */
  readonly transactionalDdl: boolean = true;
  /** Whether DROP TABLE and CREATE TABLE can be rolled back, though other DDL cannot. */
  readonly recreatesInTransaction: boolean = false;
  /** Whether a work table can be made into the target inside the apply transaction. */
  readonly promotesWorkTables: boolean = false;
  /** The most bytes that the column for a mapping's state holds. */
  readonly maxStateBytes: number = Infinity;

  /** Makes a temporary table from a query, without ending the transaction. `name` is how SQL refers to it. */
  temporaryTable?(table: TableName, query: string): { name: string; create: string[] };

  /** Returns the statement that truncates the table, or undefined if that would commit the transaction. */
  truncate(table: string): string | undefined {
    return this.transactionalDdl ? `TRUNCATE TABLE ${table}` : undefined;
  }

  /**
   * Creates a table. `index` is for a database that must create it now, because it cannot do so in `indexFilledTable`.
   */
  createTable(table: string, columns: Column[], _index: TableIndex | null): string {
    return `CREATE TABLE ${table} (${this.definitions(columns)})`;
  }

  /** Creates a bookkeeping table with a primary key. The names in `key` need no quotes. */
  createKeyedTable(table: string, columns: Column[], key: string[]): string {
    return `CREATE TABLE ${table} (${this.definitions(columns)}, PRIMARY KEY (${key.join(', ')}))`;
  }

  /** Creates a schema. Returns undefined for a database in which every schema is a user. */
  createSchema(name: string): string | undefined {
    return `CREATE SCHEMA ${this.table({ name })}`;
  }

  /** Drops the table if it exists. */
  dropTable(table: string): string {
    return `DROP TABLE IF EXISTS ${table}`;
  }

  /** Renames a table within its schema. Only a database in which DDL commits needs this. */
  renameTable?(table: TableName, name: string): string;

  /** Indexes a table after it has been filled, which is faster than maintaining the index row by row. */
  indexFilledTable(table: string, { kind, columns }: TableIndex): string[] {
    const list = this.identifiers(columns);
    return [kind === 'index' ? `CREATE INDEX ON ${table} (${list})` : `ALTER TABLE ${table} ADD PRIMARY KEY (${list})`];
  }

  /**
   * Creates a work table, which must have a `rowId`. It is joined by the columns in `key`, and may become the target if
   * it is `lasting`.
   */
  createWorkTable(table: string, columns: Column[], _key: string[], _lasting: boolean): string {
    return this.createTable(table, columns, null);
  }

  /**
   * Returns statements that undo the special settings of `createWorkTable`, for a work table that becomes the target.
   */
  keepWorkTable(_table: string): string[] {
    return [];
  }

  alterTable(table: string, alterations: string[]): string[] {
    return alterations.map((alteration) => `ALTER TABLE ${table} ${alteration}`);
  }

  dropWorkTable(table: string): string[] {
    return [this.dropTable(table)];
  }

  /**
   * Returns statements that update the optimiser's statistics of a freshly filled table. They must work inside a
   * transaction.
   */
  analyze(table: string, _columns?: string[]): string[] {
    return [`ANALYZE ${table}`];
  }

  /** Returns statements that make the rest of the transaction look rows up by an index more readily than scan for them. */
  preferIndexes(): string[] {
    return [];
  }

  /** Returns statements that let the rest of the transaction sort a large index in memory. */
  allowLargeIndexes(): string[] {
    return [];
  }

  /** Returns statements that let the rest of the transaction join large tables in memory. */
  allowLargeJoins(): string[] {
    return [];
  }

  addColumn(table: string, column: Column): string {
    return `ALTER TABLE ${table} ADD COLUMN ${this.definitions([column])}`;
  }

  changeType(table: string, column: Column): string {
    const name = this.identifier(column.name);
    const value = this.cast(column.isFromFloat ? this.text(name) : name, column);
    return `ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${declaration(column)} USING ${value}`;
  }

  definitions(columns: Column[]): string {
    return columns.map((column) => `${this.identifier(column.name)} ${declaration(column)}`).join(', ');
  }
}

function declaration({ native, collation }: Column): string {
  return collation === undefined ? native.name : `${native.name} COLLATE ${collation}`;
}
