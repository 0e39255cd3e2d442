import type { Connection } from '#model';

/** An empty database that lasts for one test. */
export interface Database {
  connection: Connection;
  /** Returns every value as text. With several statements, it returns the rows of the last. */
  sql(statements: string): Promise<(string | null)[][]>;
}
