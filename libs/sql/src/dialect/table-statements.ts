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

  /** Makes a temporary table from a query, without ending the transaction. `name` is how SQL refers to it. */
  temporaryTable?(table: TableName, query: string): { name: string; create: string[] };

  /** Undefined where it would commit. */
  truncate(table: string): string | undefined {
    return this.transactionalDdl ? `TRUNCATE TABLE ${table}` : undefined;
  }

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

function declaration({ native, collation }: Column): string {
  return collation === undefined ? native.name : `${native.name} COLLATE ${collation}`;
}
