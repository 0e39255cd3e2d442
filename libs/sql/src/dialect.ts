import {
  addedColumn,
  type Column,
  type ColumnType,
  commonType,
  type TargetCapabilities,
  type ValueLimits,
} from '#model';
import { TableStatements } from './dialect/table-statements.js';
import { STANDARD_SYNTAX } from './read/sql-syntax.js';
import { UserSql } from './read/user-sql.js';

export type { Update } from './dialect/row-statements.js';

/**
 * How a database stores, formats and changes values. Everything here returns text and does no I/O.
 *
 * A new database must supply the abstract members below. It inherits PostgreSQL's SQL for the rest, and overrides that
 * only where its own differs. The groups are in `dialect/`: `Phrases`, `Quoting`, `Comparisons`, `RowStatements` and
 * `TableStatements`.
 */
export abstract class Dialect extends TableStatements {
  /** Matches `native.system` of the columns that this database describes. */
  abstract readonly system: string;
  /** A column that identifies a row of a work table within one statement. `createWorkTable` may have to add it. */
  abstract readonly rowId: string;
  abstract override readonly textType: string;
  readonly userSql: UserSql = new UserSql(STANDARD_SYNTAX);

  /** The native type for a type of the closed set, or undefined if none holds all its values. */
  protected abstract nativeType(type: ColumnType): string | undefined;

  /** Returns the type of the closed set for a native type. This is the inverse of `nativeType`. */
  abstract columnType(nativeName: string): ColumnType;

  abstract limitsOf(column: Column): ValueLimits;

  /** Converts the value to the standard text form of its type, which `docs/types.md` lists. */
  abstract override toText(value: string, column: Column): string;

  /** Text that compares byte by byte, whatever the collation. */
  protected abstract override exactText(value: string): string;

  /** Converts at most 15 hex digits to an integer. */
  abstract override hexToInteger(digits: string): string;

  abstract rewrites(column: Column): ReturnType<TargetCapabilities['rewrites']>;

  /** Builds a JSON object as text, from field names and SQL expressions of type text. */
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

  /** Converts a type's name to the letter case that the catalogue uses. */
  protected foldTypeName(typeName: string): string {
    return typeName.toLowerCase();
  }

  private nativeColumn(name: string, typeName: string): Column {
    const native = { system: this.system, name: typeName, builtIn: true };
    return { name, nullable: true, type: this.columnType(typeName), native };
  }
}
