import type { FileReading, FileSettings, SourceUse } from '#model';
import type { Session } from '#kits/database/session';
import type { BadLine } from '#kits/records/json-record';
import type { Notation, ValueKind } from '#kits/values/value-format';
import type { Content, FileBytes } from './file-bytes.js';

export type { BadLine };

// Type aliases, since interfaces would not count as JSON.
/** A field of the files. `form` is what the format's reader needs to remember about its values. */
export type Field = { name: string; form?: string };
/**
 * A column of the table, and the SQL that computes it from the fields. `spelling` is the date
 * format or decimal mark of its values, and is stored in the state under that name.
 */
export type FileColumn = {
  name: string;
  sql: string;
  spelling?: string;
  hasNoValues?: boolean;
  notation?: Notation;
  /** Whether `sql` reads the empty string as NULL. */
  hasBlanks?: boolean;
  misfits?: Misfits;
};
/** The values that a column cannot hold, since it is already loaded with a type. */
export type Misfits = {
  /** SQL that is true for the rows that have one, and the name of the field that it is in. */
  condition: string;
  field: string;
  example: string;
  /** The rest of a sentence that begins with the value. */
  problem: string;
  remedy: string;
};

export interface Workspace {
  session: Session;
  folder: string;
  settings: FileSettings;
  /** Records the line as a rejected row if the mapping keeps those, and otherwise throws. */
  onBadLine(bytes: Content, bad: BadLine): Promise<void>;
}

export interface FileOutline {
  /** The names of the fields. An empty file has none. */
  names: string[];
  rows: number;
  warnings: string[];
  /** Those parts that the format has. */
  layout?: Pick<FileReading, 'encoding' | 'delimiter' | 'headerLine'>;
}

export interface TypingHints extends Partial<Pick<SourceUse, 'normalizeDateTime'>> {
  /** Whether a field is to stay text, as it is written. */
  keepsText(name: string): boolean;
  /** The date format or decimal mark that an earlier run found for the field. */
  earlierFormatOf(name: string): string | undefined;
  /** Whether the last run read the field as text. */
  wasText(name: string): boolean;
  /** The kind of the target's column, if earlier runs have loaded the field with a type. */
  loadedKindOf(name: string): ValueKind | undefined;
}

export interface Typing {
  fields: Field[];
  columns: FileColumn[];
  warnings: string[];
}

/** Combines the rows of any number of files of one format into one relation. */
export interface FormatReader {
  /** Whether names that differ only in letter case are two fields. */
  readonly caseSensitive: boolean;
  /** Reads the whole file, and gives its rows this `number`. */
  add(bytes: FileBytes, number: number): Promise<FileOutline>;
  /** Finds the types of these fields, from all rows of the files that are not `leftOut`. */
  typesOf(names: string[], leftOut: number[], hints: TypingHints): Promise<Typing>;
  /** A subquery with `_file`, `_record`, and a column for each field, named by `fieldName`. */
  relation(fields: Field[], leftOut: number[]): string;
}

/** DuckDB leaves a bare NULL without a type, so a filter may compare it with anything. */
export const NO_VALUES_SQL = 'NULL';

export function fieldName(index: number): string {
  return `field${index + 1}`;
}

/** Files that have the same names in the same order. */
export interface Part {
  names: string[];
  /** A relation with `_file`, `_record` and a column for each name. */
  from: string;
  /** The SQL for a field's value. The default is the column itself. */
  valueOf?(index: number, field: Field): string;
  /**
   * The SQL for a field that these files lack. The default is a NULL of type text, so that the
   * column has the same type in every partition.
   */
  absent?: string;
}

const NO_TEXT = 'CAST(NULL AS VARCHAR)';

/** The rows of all parts, matched by name. */
export function unionByName(parts: Part[], fields: Field[], leftOut: number[], caseSensitive = false): string {
  const fold = (name: string): string => (caseSensitive ? name : name.toLowerCase());
  const selects = parts.map((part) => {
    const indexes = new Map(part.names.map((name, index) => [fold(name), index]));
    const values = fields.map((field, at) => {
      const index = indexes.get(fold(field.name));
      const value = index === undefined ? (part.absent ?? NO_TEXT) : (part.valueOf?.(index, field) ?? fieldName(index));
      return `, ${value} AS ${fieldName(at)}`;
    });
    return `SELECT _file, _record${values.join('')} FROM ${part.from} AS part${leftOut.length > 0 ? ` WHERE _file NOT IN (${leftOut.join()})` : ''}`;
  });
  const none = `SELECT 0 AS _file, CAST(0 AS BIGINT) AS _record${fields.map((_, at) => `, ${NO_TEXT} AS ${fieldName(at)}`).join('')} WHERE false`;
  return `(${selects.join(' UNION ALL ') || none})`;
}
