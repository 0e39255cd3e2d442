import type { EnumChange, Enumeration } from './enumeration.js';

/**
 * The closed set of types that connectors map to and from. Each has one text form, listed in `docs/types.md`. `other`
 * is a type that only its own system understands, such as an array: elsewhere it is kept as its text.
 */
export type ColumnType =
  | { kind: 'boolean' | 'binary' | 'date' | 'uuid' | 'json' }
  | {
      kind: 'other';
      /** The type of its elements, if it is an array in PostgreSQL's notation. */
      arrayOf?: ColumnType;
      /** The type of its elements, if it is a list in DuckDB's notation. */
      listOf?: ColumnType;
    }
  | { kind: 'integer'; bits: 8 | 16 | 32 | 64 }
  | { kind: 'decimal'; digits: { precision: number; scale: number } | null }
  | { kind: 'float'; bits: 32 | 64 }
  | {
      kind: 'text';
      length: number | null;
      /** Set if each value is a list of labels with commas between them, which loads into an array. */
      isSet?: true;
    }
  | { kind: 'time' | 'timestamp' | 'timestamptz'; precision: number };

export interface NativeType {
  system: string;
  /** The type's name as that system's DDL writes it. */
  name: string;
  /** Whether every database of that system has the type, unlike an enum or an extension's type. */
  builtIn: boolean;
}

export interface Column {
  name: string;
  nullable: boolean;
  type: ColumnType;
  native: NativeType;
  /** The database computes its value, so nothing can be loaded into it. */
  generated?: boolean;
  /** Set if a plan widens a column of floats to this decimal. A plain cast would keep only 15 digits of each. */
  isFromFloat?: true;
  /** No update may set it, as with an identity column of SQL Server. */
  isFixed?: true;
  /** The database sets it in any update that does not, as with ON UPDATE CURRENT_TIMESTAMP. */
  isSetOnUpdate?: boolean;
  /** The collation as SQL, if the type's name does not include it. Texts that differ may be equal under it. */
  collation?: string;
  /** DDL, such as a default, that a change of its type must restate or lose. */
  attributes?: string;
  /** Whether the column holds arrays, although the database that ran a transformation gave it another type. */
  wasArray?: boolean;
  enumeration?: Enumeration;
  /** Set only in a plan, to the change that the column's enum type needs before the load. */
  enumChange?: EnumChange;
  /** Set only in a plan, if the column's native type is to change even where its `type` stays the same. */
  isRedefined?: true;
  /** Set only in a state, to the type that Millrace chose for the target column from its values, and so may widen. */
  sizedAs?: ColumnType;
}

/** What a decimal or a list needs to hold some values. */
export interface ValueSize {
  /** The number of digits before the decimal point. */
  whole: number;
  scale: number;
  /** Describes a value among them that only text can hold. */
  needsText?: string;
}

/** The values of a `ColumnType` that a native type nevertheless refuses. */
export interface ValueLimits {
  /** The bounds are inclusive. Each is an integer, or for dates and timestamps `YYYY-MM-DD HH:MM:SS` in UTC. */
  min?: string;
  max?: string;
  /** Set if the type refuses NaN and infinity. */
  finite?: true;
  noNul?: true;
  /** Set if the type stores JSON numbers as 64-bit integers or floats, so that longer ones would be rounded. */
  binaryJsonNumbers?: true;
  /** Set if the type stores a number as a 64-bit integer or a float, and has no negative zero. */
  binaryNumbers?: true;
  /** The greatest length of a binary value, or of text in UTF-8. */
  maxBytes?: number;
  /** A regular expression that every value matches, with the `u` flag. */
  pattern?: string;
}

export const TEXT: ColumnType = { kind: 'text', length: null };

/** The type of a file's column that holds only NULLs, and so says nothing of what it may hold tomorrow. */
export const NO_VALUES: ColumnType = { kind: 'text', length: 0 };

export function isTemporal({ kind }: ColumnType): boolean {
  return kind === 'date' || kind === 'timestamp' || kind === 'timestamptz';
}

export function isNumber({ kind }: ColumnType): boolean {
  return kind === 'integer' || kind === 'decimal' || kind === 'float';
}

/** A column that Millrace adds by itself, and that so has no native type yet. */
export function addedColumn(name: string, type: ColumnType): Column {
  return { name, nullable: true, type, native: { system: 'millrace', name: type.kind, builtIn: false } };
}
