import oracledb, { type Connection, type ExecuteOptions } from 'oracledb';
import type { Row } from '#sql';
import type { Catalog, Session, TransactionStep } from '#kits/database/session';
import { untilAborted } from '#kits/database/until-aborted';
import { type Described, OracleCatalog } from './catalog.js';
import { oracleDialect } from './dialect.js';
import { explainOracleError } from './errors.js';
import { loginOf, openTunnel, usesThickMode } from './login.js';
import type { OracleConfig } from './settings.js';
import { DATE_FORMAT } from './text-form.js';

/** These settings give values one text form and one sort order, whatever the server's defaults. */
export const SETTINGS = `ALTER SESSION SET TIME_ZONE = '+00:00' NLS_CALENDAR = 'GREGORIAN' NLS_NUMERIC_CHARACTERS = '.,'
  NLS_DATE_FORMAT = '${DATE_FORMAT}' NLS_TIMESTAMP_FORMAT = '${DATE_FORMAT}.FF' NLS_TIMESTAMP_TZ_FORMAT = '${DATE_FORMAT}.FF TZH:TZM'
  NLS_SORT = 'BINARY' NLS_COMP = 'BINARY' DDL_LOCK_TIMEOUT = 2`;

/** Closing waits only this long, since on a dead network it would take minutes. */
const CLOSE_TIMEOUT_MS = 2000;

/**
 * Fetches numbers and large objects as strings or buffers. By default a NUMBER becomes a double,
 * and a large object a stream that costs round trips for each value.
 */
export const EXACT_VALUES: ExecuteOptions = {
  outFormat: oracledb.OUT_FORMAT_ARRAY,
  fetchTypeHandler({ dbType }) {
    if (dbType === oracledb.DB_TYPE_BLOB) return { type: oracledb.BUFFER };
    const asText =
      dbType === oracledb.DB_TYPE_NUMBER || dbType === oracledb.DB_TYPE_CLOB || dbType === oracledb.DB_TYPE_NCLOB;
    return asText ? { type: oracledb.STRING } : undefined;
  },
};

export class OracleSession implements Session {
  dialect = oracleDialect;
  readonly catalog: Catalog = new OracleCatalog(this);
  protected connection!: Connection;
  protected inTransaction = false;
  private running = 0;
  private closed?: Promise<void>;

  constructor(
    private readonly config: OracleConfig,
    private readonly signal?: AbortSignal,
  ) {}

  async open(): Promise<this> {
    const tunnel = await openTunnel(this.config, this.signal);
    try {
      const login = loginOf(this.config, tunnel);
      this.connection = await this.call(() => {
        if (usesThickMode() && oracledb.thin) oracledb.initOracleClient();
        return untilAborted(oracledb.getConnection(login), this.signal, (late) => late.close());
      });
    } finally {
      tunnel?.close();
    }
    this.signal?.addEventListener('abort', this.abort);
    try {
      await this.execute(SETTINGS);
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async query(sql: string): Promise<Row[]> {
    return (await this.call(() => this.connection.execute<Row>(sql, [], EXACT_VALUES))).rows ?? [];
  }

  async describe(sql: string): Promise<Described[]> {
    return (await this.call(() => this.connection.getStatementInfo(sql))).metaData ?? [];
  }

  async execute(sql: string): Promise<number> {
    const options = { ...EXACT_VALUES, autoCommit: !this.inTransaction };
    return (await this.call(() => this.connection.execute(sql, [], options))).rowsAffected ?? 0;
  }

  async transact(step: TransactionStep): Promise<void> {
    this.inTransaction = step === 'BEGIN';
    if (step !== 'BEGIN')
      await this.call(() => (step === 'COMMIT' ? this.connection.commit() : this.connection.rollback()));
  }

  /**
   * Interrupts a running statement first, since the driver would wait for it before it rolls back
   * and closes.
   */
  close(): Promise<void> {
    this.signal?.removeEventListener('abort', this.abort);
    const end = async (): Promise<void> => {
      if (this.running > 0) await this.connection.break().catch(() => undefined);
      await this.connection.close().catch(() => undefined);
    };
    return (this.closed ??= new Promise((resolve) => {
      setTimeout(resolve, CLOSE_TIMEOUT_MS).unref();
      void end().then(resolve);
    }));
  }

  protected async call<T>(action: () => Promise<T>): Promise<T> {
    this.running++;
    try {
      return await action();
    } catch (error) {
      throw explainOracleError(error);
    } finally {
      this.running--;
    }
  }

  private readonly abort = (): void => void this.close();
}
