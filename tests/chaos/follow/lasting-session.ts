import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import type { System } from '../installation.js';

type Rows = (string | null)[][];

interface Session {
  rows(sql: string): Promise<Rows>;
  close(): void;
}

const OPEN: Record<System, (url: string) => Promise<Session>> = {
  async postgres(url) {
    const client = new pg.Client(url).on('error', () => undefined);
    await client.connect();
    return {
      rows: async (text) => (await client.query({ text, rowMode: 'array' })).rows,
      close: () => void client.end().catch(() => undefined),
    };
  },
  async mysql(uri) {
    const client = await createConnection({ uri, multipleStatements: true, allowPublicKeyRetrieval: true });
    client.on('error', () => undefined);
    // Otherwise the delete of a row that is gone would lock the gap into which another writer inserts.
    await client.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
    return {
      rows: async (sql) => (await client.query({ sql, rowsAsArray: true }))[0] as Rows,
      close: () => client.destroy(),
    };
  },
};

/** A session that is kept open, since logging in for each statement would take most of the machine. */
export class LastingSession {
  private session?: Session;

  constructor(
    private readonly system: System,
    private readonly url: string,
  ) {}

  /** Returns the rows of a single query. An error ends the session and its transaction, and the next call opens another. */
  readonly rows = async (sql: string): Promise<Rows> => {
    try {
      return await (this.session ??= await OPEN[this.system](this.url)).rows(sql);
    } catch (error) {
      this.close();
      throw error;
    }
  };

  readonly once = (sql: string): Promise<Rows> => this.rows(sql).finally(() => this.close());

  close(): void {
    this.session?.close();
    this.session = undefined;
  }
}
