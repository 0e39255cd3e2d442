import pg from 'pg';
import { itemAt, MillraceError, sessionLimits, type TableName } from '#model';
import type { Dialect, Row } from '#sql';
import type { Catalog, Session, StatementResult, TransactionStep } from '#kits/database/session';
import { StatementBundler } from '#kits/database/statement-bundler';
import type { TableActivity } from '#kits/database/table-activity';
import { PostgresActivity } from './activity.js';
import { PostgresCatalog } from './catalog.js';
import { clientConfig } from './client-config.js';
import { createClient } from './create-client.js';
import { postgresDialect, sharedSessionDialect } from './dialect.js';
import { explainPostgresError } from './errors.js';
import { isWorthKeeping, keepIdleClient, makeRoom, type OpenClient, takeIdleClient } from './idle-clients.js';
import { type Results, sendJoined } from './joined-statements.js';
import { PooledSettings } from './pooled-settings.js';
import { PreparedStatements } from './prepared-statements.js';
import type { PostgresConfig } from './settings.js';
import { oidOf, queryAboutAll, type TableQuery } from './table-oid.js';

/**
 * These settings give values one text form whatever the server's defaults, and keep a long load
 * from timing out.
 */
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
  // Makes the server drop a dead client's statement and its locks.
  client_connection_check_interval: '1s',
};

/**
 * Clears what a user's SQL may have left in a session. Unlike DISCARD ALL, these statements can
 * share a round trip with others.
 */
const RESET =
  'CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; DEALLOCATE ALL; UNLISTEN *; SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES';

/** Shorter than `deadlock_timeout`, so that in a deadlock with an application it is the bundle that gives way. */
const SHARED_LOCK_TIMEOUT = '500ms';

const lastingAnswers = new WeakMap<pg.Client, Map<string, Row>>();

export class PostgresSession implements Session {
  readonly catalog: Catalog = new PostgresCatalog(this);
  readonly activity: TableActivity = new PostgresActivity(this);
  /** Set while jobs share the session. */
  bundler?: StatementBundler<Results>;
  protected client!: pg.Client;
  /** Further options for the driver's startup message. */
  protected readonly startUp: object = {};
  /**
   * The connection's first error, which names the cause. Later ones only say that the connection is
   * gone.
   */
  private lost?: Error;
  private reusable?: { connection: string; purpose: string; open: OpenClient };
  private pooledSettings?: PooledSettings;
  private readonly prepared = new PreparedStatements();
  private closed?: Promise<void>;
  private running = 0;

  constructor(
    protected readonly config: PostgresConfig,
    protected readonly signal?: AbortSignal,
  ) {}

  async open(settings: Record<string, string> = {}): Promise<this> {
    this.signal?.throwIfAborted();
    const [connection, purpose] = [JSON.stringify(this.config), JSON.stringify([settings, this.startUp])];
    const isLimited = this.config.maxConnections !== undefined;
    const idle = takeIdleClient(connection, purpose);
    if (!idle && isLimited) await makeRoom(connection).then(() => this.signal?.throwIfAborted());
    // The application name is set later. If it were sent at login, a pooler would leave it on
    // server connections that other clients use.
    const { application_name: name = '', ...login } = clientConfig(this.config);
    this.client = idle?.client ?? createClient({ ...login, ...this.startUp });
    this.client.on('error', this.onError);
    this.signal?.addEventListener('abort', this.cut);
    try {
      const open = idle ?? (await this.connect({ ...COMMON_SETTINGS, application_name: name, ...settings }));
      if (open.pooled) this.pooledSettings = new PooledSettings(open.settings);
      const isOrdinary = Object.keys(this.startUp).length === 0;
      if (isOrdinary && !(isLimited && sessionLimits.areShared)) this.reusable = { connection, purpose, open };
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  get dialect(): Dialect {
    return this.bundler ? sharedSessionDialect : postgresDialect;
  }

  get isPooled(): boolean {
    return this.pooledSettings !== undefined;
  }

  async query(sql: string): Promise<Row[]> {
    return rowsOf(await (this.bundler?.read(sql) ?? this.run(sql)));
  }

  async queryAbout(table: Required<TableName>, query: TableQuery): Promise<Row[]> {
    if (!this.bundler) return this.query(query(oidOf(table)));
    const { result, place } = await this.bundler.gather(query(''), table, (tables) => queryAboutAll(tables, query));
    const own = String(place);
    return rowsOf(result).flatMap((row) => (row[0] === own ? [row.slice(1)] : []));
  }

  async queryFor(kind: string, items: string[], sqlOf: (items: string[]) => string): Promise<Row[]> {
    if (!this.bundler) return this.query(sqlOf(items));
    return rowsOf((await this.bundler.gather(kind, items, (lists) => sqlOf([...new Set(lists.flat())]))).result);
  }

  async transact(step: TransactionStep): Promise<void> {
    // Jobs that share the session have one transaction, and a rollback makes all of them fail.
    if (!this.bundler || step === 'ROLLBACK') await this.execute(step === 'BEGIN' ? this.dialect.begin() : step);
  }

  async share<T>(action: () => Promise<T>): Promise<T> {
    const begin = this.inTransaction ? '' : this.dialect.begin();
    await this.execute(`${begin}; SET LOCAL lock_timeout = '${SHARED_LOCK_TIMEOUT}'`);
    this.bundler = new StatementBundler((texts) => this.explained(() => sendJoined(texts, this.send)));
    try {
      const result = await action();
      // One job may have asked not to wait for the disk, where another must.
      await this.execute('SET LOCAL synchronous_commit TO DEFAULT; COMMIT');
      return result;
    } finally {
      this.bundler = undefined;
    }
  }

  async fieldsOf(sql: string): Promise<pg.FieldDef[]> {
    return lastTable(await this.run(sql))?.fields ?? [];
  }

  async execute(sql: string): Promise<number> {
    return (await this.run(sql)).at(-1)?.rowCount ?? 0;
  }

  /** Answers that cannot change while the connection lasts. Behind a pooler, each query may reach another server. */
  get lasting(): Map<string, Row> {
    const answers = (!this.isPooled && lastingAnswers.get(this.client)) || new Map<string, Row>();
    lastingAnswers.set(this.client, answers);
    return answers;
  }

  /** It must be called inside a transaction, where a pooler keeps the session's settings. */
  async runAll(statements: string[]): Promise<StatementResult[]> {
    // A pooler may give the next transaction a connection that lacks the prepared statements.
    const commands = this.isPooled ? undefined : this.prepared.commandsFor(statements);
    const texts = commands?.map(({ sql }) => sql) ?? statements;
    try {
      const results = await this.explained(() => sendJoined(texts, this.send));
      return results.flatMap((own, at) => {
        const { rows, rowCount } = itemAt(own, own.length - 1);
        return commands?.[at]?.isOwn === false ? [] : { rows, count: rowCount ?? 0 };
      });
    } catch (error) {
      this.prepared.noteFailure();
      throw error;
    }
  }

  close(): Promise<void> {
    return (this.closed ??= this.release());
  }

  protected get inTransaction(): boolean {
    return this.client.getTransactionStatus() !== 'I';
  }

  protected explain(error: unknown): Error {
    return explainPostgresError(error instanceof pg.DatabaseError ? error : (this.lost ?? error));
  }

  protected readonly cut = (): void => {
    this.reusable = undefined;
    this.client.connection.stream.destroy();
  };

  private readonly onError = (error: Error): void => void (this.lost ??= error);

  /** Whether other clients may use this session's server connection between its transactions. */
  protected sharesConnection(behindPooler: boolean): Promise<boolean> {
    return Promise.resolve(behindPooler);
  }

  private async connect(wanted: Record<string, string>): Promise<OpenClient> {
    const { client } = this;
    const openedAt = Date.now();
    await this.explained(() => client.connect());
    // A pooler is detected by the process id that it sends at login, which is not that of the server process.
    const isDirect = `pg_backend_pid() = ${Number((client as { processID?: number }).processID)}`;
    const listed = Object.entries(wanted).map(([name, value]) => `('${name}', ${pg.escapeLiteral(value)})`);
    // Only some platforms can check on a client, and the others refuse the setting.
    const [[direct, standardStrings, known] = []] = await this.query(
      `SELECT ${isDirect}, current_setting('standard_conforming_strings'), string_agg(name, ' '),
         count(CASE WHEN ${isDirect} THEN set_config(name, value, false) END)
       FROM (VALUES ${listed.join(', ')}) wanted (name, value)
       WHERE current_setting(name, true) IS NOT NULL
         AND (name <> 'client_connection_check_interval' OR version() ~* 'linux')`,
    );
    const settings = Object.fromEntries(Object.entries(wanted).filter(([name]) => known?.split(' ').includes(name)));
    const pooled = await this.sharesConnection(direct !== 't');
    if (!pooled && direct !== 't') await this.query(setAll(settings));
    // This setting affects how a message is parsed, so it cannot be set in the same message.
    // PgBouncer tracks it for each client.
    if (pooled && standardStrings !== 'on') await this.execute('SET standard_conforming_strings = on');
    return { client, openedAt, loginMs: Date.now() - openedAt, settings, pooled };
  }

  private async release(): Promise<void> {
    const { client } = this;
    this.signal?.removeEventListener('abort', this.cut);
    // Resetting and closing wait for the server, which takes minutes on a dead network, so the
    // socket is destroyed after a second.
    const closeTimer = setTimeout(this.cut, 1000);
    const kept = (await this.reset()) && this.reusable;
    if (kept) {
      client.off('error', this.onError);
      keepIdleClient(kept.connection, kept.purpose, kept.open);
    } else await client.end().catch(() => undefined);
    clearTimeout(closeTimer);
  }

  /** Resets the session, and returns whether its client can be reused. */
  private async reset(): Promise<boolean> {
    const { client, reusable } = this;
    if (!reusable || this.lost || this.running > 0 || !isWorthKeeping(reusable.open)) return false;
    const rollBack = this.inTransaction ? ['ROLLBACK'] : [];
    // Behind a pooler, a reset would reach some other client's settings.
    const statements = this.isPooled ? rollBack : [...rollBack, RESET, setAll(reusable.open.settings)];
    if (statements.length === 0) return true;
    return client.query(statements.join('; ')).then(
      () => true,
      () => false,
    );
  }

  private run(sql: string): Promise<Results> {
    if (this.bundler) return this.bundler.run(sql);
    return this.explained(() => this.pooledSettings?.run(sql, this.inTransaction, this.send) ?? this.send(sql));
  }

  // Despite its types, pg answers several statements with an array of results.
  private readonly send = async (text: string): Promise<Results> =>
    [await this.client.query<Row>({ text, rowMode: 'array' })].flat();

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

  /** Counts a statement as running, and returns a function to call when it ends. */
  protected noteRunning(): () => void {
    // After the session is closed, its client may belong to another session.
    if (this.closed) throw new MillraceError('connection_failed', 'the session is closed');
    this.running++;
    return () => void this.running--;
  }
}

/** Of statements that were sent together, the last one that returns rows. */
function lastTable(results: Results): pg.QueryArrayResult<Row> | undefined {
  return results.findLast(({ fields }) => fields.length > 0);
}

function rowsOf(results: Results): Row[] {
  return lastTable(results)?.rows ?? [];
}

function setAll(settings: Record<string, string>): string {
  const calls = Object.entries(settings).map(
    ([name, value]) => `set_config('${name}', ${pg.escapeLiteral(value)}, false)`,
  );
  return `SELECT ${calls.join(', ')}`;
}
