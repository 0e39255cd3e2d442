/** One way in which files write the values of a type. */
export interface ValueFormat {
  kind: 'boolean' | 'number' | 'date';
  /** Matches a whole value, in JavaScript and in DuckDB alike. */
  pattern: string;
  /** SQL aggregates over a column's text, whose results `typeOf` gets. */
  measures(text: string): string[];
  /**
   * Chooses the type of a column whose values all match. Returns undefined if some value is still
   * not valid.
   */
  typeOf(measured: (string | null)[]): Typed | undefined;
}

export interface Typed {
  /** The SQL that converts a text to the type. */
  convert(text: string): string;
  /** Whether no other format can give these texts another meaning. */
  unambiguous: boolean;
  /** Whether the values might be something else, although no other format fits them. */
  doubtful?: boolean;
  /** Set for numbers that have a fraction or grouped digits. */
  decimalMark?: '.' | ',';
  /** Set for dates that are not in ISO 8601 format. */
  dateFormat?: string;
}

export const BOOLEAN: ValueFormat = {
  kind: 'boolean',
  pattern: 'true|false|True|False|TRUE|FALSE',
  measures: () => [],
  typeOf: () => ({ convert: (text) => `CAST(${text} AS BOOLEAN)`, unambiguous: true }),
};
