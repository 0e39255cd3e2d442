import type { TypeName } from '#connector-api';

/** A row with each value as text, in the form that the manual gives for its type. */
export type TextRow = Record<string, string | null>;

/** A table in the real system, or in a stand-in for it, which the suite may fill as it likes. */
export interface Fixture {
  /** The settings of a connection to it, without `type`. */
  connection: Record<string, unknown>;
  table: string;
  /** The columns with the types that the system has for them. The suite picks hard values for each. */
  columns: Record<string, TypeName>;
  /** A column of integers, texts or UUIDs that tells the rows apart. */
  key: string;
  /** A column of times or integers that rises with each change. Without it, incremental loads are not checked. */
  cursor?: string;
  /** Values to use in place of the suite's own, for a column that cannot hold them all. */
  values?: Record<string, (string | null)[]>;
  /** How many rows to store. It should fill several pages of the system's replies. By default it is 1,200. */
  rowCount?: number;
  /** The secrets among the settings, if the names of those settings do not give them away. */
  secrets?: string[];
  /** Required for a source. It makes the table hold exactly these rows, and must not go through the connector. */
  store?(rows: TextRow[]): void | Promise<void>;
  /**
   * Required for a target. It is a mapping's `target` without `connection`, and names a table that the suite may
   * replace.
   */
  target?: { table: string; [setting: string]: unknown };
  /** Returns the rows of the target table. By default the connector reads them itself. */
  loaded?(): TextRow[] | Promise<TextRow[]>;
}

export interface ConformanceCheck {
  name: string;
  /** Rejects, with what is wrong, if the connector does not pass. Checks share one table, so run one at a time. */
  run: () => Promise<void>;
}
