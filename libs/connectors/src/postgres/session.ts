import pg from 'pg';
import { type ConnectionOf, MillraceError } from '#model';
import type { Dialect, Row } from '#sql';
import type { Catalog, Session } from '../database/session.js';
import { PostgresCatalog } from './catalog.js';
import { clientConfig } from './client-config.js';
import { postgresDialect } from './dialect.js';
import { explainPostgresError } from './errors.js';
import { isWorthKeeping, keepIdleClient, type OpenClient, takeIdleClient } from './idle-clients.js';

/** So that values have one spelling whatever the server's defaults, and a long load is not cut off. */
const COMMON_SETTINGS = {
  client_encoding: 'UTF8',
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  IntervalStyle: 'postgres',
  extra_float_digits: '3',
  bytea_output: 'hex',
  standard_conforming_strings: 'on',
  statement_timeout: '0',
  transaction_timeout: '0',
  idle_session_timeout: '0',
  jit: 'off',
};

/** What a user's SQL may have left in a session. Unlike DISCARD ALL, these can share a round trip. */
const RESET =
  'CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; DEALLOCATE ALL; UNLISTEN *; SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES';

export class PostgresSession implements Session {
  readonly dialect: Dialect = postgresDialect;
  readonly catalog: Catalog = new PostgresCatalog(this);
  protected client!: pg.Client;
  /** More for the driver to say when it logs in. */
  protected readonly startUp: object = {};
  /** The first error tells the cause; later ones only say that the connection is gone. */
  private lost?: Error;
  private reusable?: { key: string; open: OpenClient };
  private closed?: Promise<void>;
  private running = 0;

  constructor(
    private readonly config: ConnectionOf<'postgres'>,
    private readonly signal?: AbortSignal,
  ) {}

  async open(settings: Record<string, string> = {}): Promise<this> {
    this.signal?.throwIfAborted();
    const key = JSON.stringify([this.config, settings]);
    const idle = takeIdleClient(key);
    this.client = idle?.client ?? new pg.Client({ ...clientConfig(this.config), ...this.startUp });
    this.client.on('error', this.onError);
    this.signal?.addEventListener('abort', this.cut);
    try {
      const open = idle ?? (await this.connect({ ...COMMON_SETTINGS, ...settings }));
      // An idle one would count against the limit.
      if (this.config.maxConnections === undefined) this.reusable = { key, open };
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async query(sql: string): Promise<Row[]> {
    return (await this.run(sql)).rows;
  }

  async fieldsOf(sql: string): Promise<pg.FieldDef[]> {
    return (await this.run(sql)).fields;
  }

  async execute(sql: string): Promise<number> {
    return (await this.run(sql)).rowCount ?? 0;
  }

  close(): Promise<void> {
    return (this.closed ??= this.release());
  }

  protected explain(error: unknown): Error {
    return explainPostgresError(error instanceof pg.DatabaseError ? error : (this.lost ?? error));
  }

  protected readonly cut = (): void => {
    this.reusable = undefined;
    this.client.connection.stream.destroy();
  };

  private readonly onError = (error: Error): void => void (this.lost ??= error);

  private async connect(settings: Record<string, string>): Promise<OpenClient> {
    await this.explained(() => this.client.connect());
    const required = setAll(settings);
    // Makes the server drop a dead client's statement and its locks. Not every platform has it.
    const wanted = setAll({ ...settings, client_connection_check_interval: '1s' });
    const configure = await this.query(wanted).then(
      () => wanted,
      () => this.query(required).then(() => required),
    );
    return { client: this.client, openedAt: Date.now(), configure };
  }

  private async release(): Promise<void> {
    const { client } = this;
    this.signal?.removeEventListener('abort', this.cut);
    // Resetting and a polite end wait for the server, which a dead network would make last for minutes.
    const impatience = setTimeout(this.cut, 1000);
    const kept = (await this.reset()) && this.reusable;
    if (kept) {
      client.off('error', this.onError);
      keepIdleClient(kept.key, kept.open);
    } else await client.end().catch(() => undefined);
    clearTimeout(impatience);
  }

  /** Whether the client is now as good as a new one. */
  private async reset(): Promise<boolean> {
    const { client, reusable } = this;
    if (!reusable || this.lost || this.running > 0 || !isWorthKeeping(reusable.open)) return false;
    const rollBack = client.getTransactionStatus() === 'I' ? '' : 'ROLLBACK; ';
    return client.query(`${rollBack}${RESET}; ${reusable.open.configure}`).then(
      () => true,
      () => false,
    );
  }

  private run(sql: string): Promise<pg.QueryArrayResult<Row>> {
    return this.explained(() => this.client.query<Row>({ text: sql, rowMode: 'array' }));
  }

  protected async explained<T>(action: () => Promise<T>): Promise<T> {
    const ended = this.noteRunning();
    try {
      return await action();
    } catch (error) {
      throw this.explain(error);
    } finally {
      ended();
    }
  }

  /** Returns what to call when the statement has ended. */
  protected noteRunning(): () => void {
    // By now the client may serve another session.
    if (this.closed) throw new MillraceError('connection_failed', 'the session is closed');
    this.running++;
    return () => void this.running--;
  }
}

/** Skips the settings that this server's version lacks. */
function setAll(settings: Record<string, string>): string {
  const values = Object.entries(settings).map(([name, value]) => `('${name}', '${value}')`);
  return `SELECT count(set_config(name, value, false)) FROM (VALUES ${values.join(', ')}) AS wanted (name, value)
    WHERE current_setting(name, true) IS NOT NULL`;
}
