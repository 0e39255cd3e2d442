import { type Column, MillraceError, type TableName } from '#model';
import { Phrases } from './phrases.js';

/** How a dialect writes names, literals and casts. */
export abstract class Quoting extends Phrases {
  abstract readonly textType: string;
  /** Whether the server stores the names of tables and schemas in lower case, however they are quoted. */
  readonly foldsTableNames: boolean = false;

  identifier(name: string): string {
    return `"${withoutNul(name).replaceAll('"', '""')}"`;
  }

  identifiers(names: string[]): string {
    return names.map((name) => this.identifier(name)).join(', ');
  }

  table({ schema, name }: TableName): string {
    return schema === undefined ? this.identifier(name) : `${this.identifier(schema)}.${this.identifier(name)}`;
  }

  /**
   * Names the table for a statement that reads or changes its rows. With `ownRowsOnly`, tables that inherit from it are
   * excluded.
   */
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

  /** Returns a literal of the column's type, from the standard text form of that type. */
  valueLiteral(text: string, column: Column): string {
    return this.cast(this.literal(text), column);
  }

  cast(value: string, { native }: Column): string {
    return `CAST(${value} AS ${native.name})`;
  }

  /** Converts a value of the column `from` to the type of `to`. */
  converted(value: string, _from: Column, to: Column): string {
    return this.cast(value, to);
  }

  /** Casts the value to text in this database's own format, which it can read back from a literal. */
  text(value: string): string {
    return `CAST(${value} AS ${this.textType})`;
  }

  /** Converts a cursor's value to the text that a watermark stores. */
  boundText(value: string, _column: Column): string {
    return this.text(value);
  }

  /**
   * Turns the result of `boundText` back into a literal. Numbers are not quoted, because a string would take the
   * cursor's type, which in a later file may be narrower and round 2.5 to 3.
   */
  boundLiteral(text: string, { type: { kind } }: Column): string {
    if ((kind === 'integer' || kind === 'decimal') && /^-?\d+(\.\d+)?$/.test(text)) return text;
    return `${kind === 'date' && text.includes(':') ? 'TIMESTAMP ' : ''}${this.literal(text)}`;
  }
}

function withoutNul(text: string): string {
  if (text.includes('\0')) throw new MillraceError('bad_value', 'a name or a watermark holds a NUL character');
  return text;
}
