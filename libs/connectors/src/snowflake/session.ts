import type { Connection, RowStatement, StatementOption } from 'snowflake-sdk';
import { MillraceError } from '#model';
import type { Dialect, Row } from '#sql';
import type { Catalog, Session } from '#kits/database/session';
import { SnowflakeCatalog } from './catalog.js';
import { connectionOptions } from './connection-options.js';
import { snowflakeDialect, TEMPORAL_FORMATS } from './dialect.js';
import { loadDriver } from './driver.js';
import { explainSnowflakeError } from './errors.js';
import type { SnowflakeConfig } from './settings.js';

const LOGIN_TIMEOUT_MS = 30_000;
const ZONED = `${TEMPORAL_FORMATS.timestamp}TZH:TZM`;

/**
 * These settings give values one text form whatever the account's defaults, and end the statements
 * of a dead worker.
 */
const SETTINGS = `ALTER SESSION SET TIMEZONE = 'UTC', AUTOCOMMIT = TRUE, ABORT_DETACHED_QUERY = TRUE,
  QUOTED_IDENTIFIERS_IGNORE_CASE = FALSE, BINARY_INPUT_FORMAT = 'HEX',
  DATE_INPUT_FORMAT = 'AUTO', TIME_INPUT_FORMAT = 'AUTO', TIMESTAMP_INPUT_FORMAT = 'AUTO',
  DATE_OUTPUT_FORMAT = '${TEMPORAL_FORMATS.date}', TIME_OUTPUT_FORMAT = '${TEMPORAL_FORMATS.time}',
  TIMESTAMP_NTZ_OUTPUT_FORMAT = '${TEMPORAL_FORMATS.timestamp}',
  TIMESTAMP_LTZ_OUTPUT_FORMAT = '${ZONED}', TIMESTAMP_TZ_OUTPUT_FORMAT = '${ZONED}'`;

export class SnowflakeSession implements Session {
  readonly dialect: Dialect = snowflakeDialect;
  readonly catalog: Catalog = new SnowflakeCatalog(this);
  private connection!: Connection;
  private running?: RowStatement;
  private closed?: Promise<void>;

  constructor(
    private readonly config: SnowflakeConfig,
    protected readonly signal?: AbortSignal,
  ) {}

  async open(): Promise<this> {
    const options = connectionOptions(this.config);
    const sdk = await loadDriver();
    try {
      await this.until<void>((done) => {
        this.connection = sdk.createConnection(options);
        this.connection.connect((error) => done(error));
      }, LOGIN_TIMEOUT_MS);
      await this.execute(SETTINGS);
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async query(sqlText: string): Promise<Row[]> {
    if (/^\s*(put|get)/i.test(sqlText)) {
      throw new MillraceError('permission_denied', "PUT and GET are refused, since they reach this machine's files");
    }
    return (await this.run({ sqlText })).rows;
  }

  /**
   * Returns rows keyed by column name, for SHOW and DESCRIBE, whose column order changes between
   * releases.
   */
  async records(sqlText: string): Promise<Record<string, string | null>[]> {
    const { statement, rows } = await this.run({ sqlText });
    const names = statement.getColumns()?.map((column) => column.getName()) ?? [];
    return rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index] ?? null])));
  }

  /**
   * Takes the row count from the result, since the SDK's count also adds an UPDATE's number of
   * multi-joined rows.
   */
  async execute(sql: string): Promise<number> {
    return Number((await this.query(sql))[0]?.[0]) || 0;
  }

  run(options: StatementOption): Promise<{ statement: RowStatement; rows: Row[] }> {
    return this.until((done) => {
      this.running = this.connection.execute({
        ...options,
        complete: (error, statement, rows: Row[] = []) => {
          this.running = undefined;
          done(error, { statement, rows });
        },
      });
    });
  }

  close(): Promise<void> {
    return (this.closed ??= this.logOut());
  }

  private async logOut(): Promise<void> {
    const { connection, running } = this;
    if (!connection?.isUp()) return;
    // Ending the session rolls back any open transaction. The wait is limited, since on a dead
    // network it would take minutes.
    await new Promise((resolve) => {
      setTimeout(resolve, 2000).unref();
      running?.cancel(() => undefined);
      connection.destroy(resolve);
    });
  }

  /**
   * Awaits an SDK call until the signal aborts or the timeout passes. The SDK accepts no signal,
   * and retries for minutes.
   */
  private async until<T>(start: (done: (error: unknown, value?: T) => void) => void, timeout?: number): Promise<T> {
    const { signal } = this;
    signal?.throwIfAborted();
    let giveUp = (): void => undefined;
    const timer = timeout === undefined ? undefined : setTimeout(() => giveUp(), timeout);
    try {
      return await new Promise<T>((resolve, reject) => {
        giveUp = () => reject(new MillraceError('connection_failed', 'Snowflake did not answer in time'));
        signal?.addEventListener('abort', giveUp);
        start((error, value) => (error ? reject(explainSnowflakeError(error)) : resolve(value as T)));
      });
    } catch (error) {
      throw explainSnowflakeError(error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', giveUp);
    }
  }
}
