import type { FileSettings, SourceUse } from '#model';
import type { Session } from '#kits/database/session';
import type { FileBytes } from './file-bytes.js';

/** As many as a PostgreSQL table can have. */
export const MAX_COLUMNS = 1_600;
/** Of JSON and XML. */
export const MAX_NESTING = 100;

// Type aliases, since interfaces would not count as JSON.
/** A name that files have, and what its reader must remember about it. */
export type Field = { name: string; form?: string };
/** A column of the table, and the SQL that gives its value from the fields. `spelling` is how its values are written. */
export type FileColumn = { name: string; sql: string; spelling?: string; hasNoValues?: boolean };

export interface BadLine {
  line: number;
  /** Follows "line 7". */
  problem: string;
  text: string;
}

export interface Workspace {
  session: Session;
  folder: string;
  settings: FileSettings;
  /** Throws, unless the line is set aside. */
  onBadLine(bytes: FileBytes, bad: BadLine): Promise<void>;
}

export interface FileOutline {
  /** None if the file is empty. */
  names: string[];
  rows: number;
  warnings: string[];
}

export interface TypingHints extends Partial<Pick<SourceUse, 'normalizeDateTime'>> {
  /** Whether a field is to stay text, as it is written. */
  keepsText(name: string): boolean;
  /** As an earlier run found it. */
  spellingOf(name: string): string | undefined;
}

export interface Typing {
  fields: Field[];
  columns: FileColumn[];
  warnings: string[];
}

/** Makes the rows of any number of files of one format into one relation. */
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
  /** With `_file`, `_record` and a column for each name. */
  from: string;
  /** By default the column itself. */
  valueOf?(index: number, field: Field): string;
  /** For a field that it lacks. By default text, so that a column's type is the same in every share of the files. */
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
