/** The few lines from which Millrace makes a source: which tables there are, and how to get their rows. */
export interface TableSource<Config> {
  /**
   * Names what the connection reads, such as the service's address and the account, with no secret in it. A watermark
   * belongs to one identity, so a mapping that is pointed at another account does not skip that account's older rows.
   */
  identify(config: Config): string | Promise<string>;
  /** Returns the tables by name. Pass `signal` on to every request, so that a cancelled run ends promptly. */
  tables(config: Config, signal?: AbortSignal): Record<string, Table> | Promise<Record<string, Table>>;
}

export interface Table {
  /** Each column's type, in order. Any column but the key and the cursor may be NULL. */
  columns: Record<string, TypeName>;
  /** The columns that tell one row from every other. */
  key?: string[];
  /** A `timestamptz` column that rises whenever a row changes. With it and a `key`, loads can be incremental. */
  cursor?: string;
  /** Yields every row once. It may be called several times for one run, and from several processes. */
  rows(request: RowRequest): Iterable<Row> | AsyncIterable<Row>;
}

export interface RowRequest {
  /**
   * If set, only the rows whose cursor is at this time or later are needed. It is in ISO 8601, such as
   * `2024-01-31T12:00:00Z`. Older rows do no harm, since Millrace filters again.
   */
  since?: string;
}

/**
 * A value for each column. Text in the usual form suits every type but `json`, which takes the value itself. Give a
 * large or long number as text, as a `bigint`, or as `parseJson` returns it. An absent value is NULL.
 */
export type Row = Record<string, unknown>;

/** A type by the name that it has in a mapping's `columns`. */
export type TypeName =
  | 'text'
  | `varchar(${number})`
  | 'smallint'
  | 'integer'
  | 'bigint'
  | 'decimal'
  | `decimal(${number},${number})`
  | 'real'
  | 'double'
  | 'boolean'
  | 'binary'
  | 'date'
  | 'uuid'
  | 'json'
  | 'time'
  | 'timestamp'
  | 'timestamptz'
  | `${'time' | 'timestamp' | 'timestamptz'}(${number})`;
