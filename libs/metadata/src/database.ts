import pLimit, { type LimitFunction } from 'p-limit';
import { parse } from 'pg-connection-string';
import { DataSource, type EntityManager, MigrationExecutor } from 'typeorm';
import {
  codeOf,
  type ErrorCode,
  messageOf,
  MillraceError,
  postgresNeedsTls,
  scrubSecrets,
  secretsOf,
  urlSchema,
} from '#model';
import { ConnectionEntity } from './entities/connection-entity.js';
import { MappingEntity } from './entities/mapping-entity.js';
import { RunEntity } from './entities/run-entity.js';
import { WorkflowEntity } from './entities/workflow-entity.js';
import { AddScheduling } from './migrations/add-scheduling.js';
import { AddTakeovers } from './migrations/add-takeovers.js';
import { AddTelemetry } from './migrations/add-telemetry.js';
import { AddTokensAndAudit } from './migrations/add-tokens-and-audit.js';
import { ClearPlans } from './migrations/clear-plans.js';
import { CreateTables } from './migrations/create-tables.js';
import { DropWaiting } from './migrations/drop-waiting.js';

export interface DatabaseLocation {
  url: string;
  /** The setting that errors name. */
  setting: string;
  /** For a server that has only one session, which must then be kept open and shared. */
  singleSession?: boolean;
  /** Told of a fault upon which the server ends the session, or stops altogether. */
  onFatal?: (message: string) => void;
}

/** The first half of every advisory lock's key: "mlrs" in ASCII. */
const LOCK_SPACE = 0x6d6c7273;
const LOCKS = { migrations: 1, catalog: 2, admission: 3, sessions: 10 } as const;

type Lock = keyof typeof LOCKS;
type Action<T> = (manager: EntityManager) => Promise<T>;

const ANSWER_LIMIT_MS = 30_000;
/** A process that freezes in a transaction must not keep its locks from the others. */
const FROZEN_AFTER = '5s';

// By SQLSTATE; the first match applies. An error without one did not come from the server.
const FAULTS: [RegExp, ErrorCode][] = [
  [/^28/, 'login_refused'],
  [/^3D000/, 'not_found'],
  [/^42501/, 'permission_denied'],
  [/^53100/, 'disk_full'],
  [/^(08|25006|25P03|40|53|57)/, 'connection_failed'],
  [/^(\d|XX)/, 'database_error'],
];

/** For the FROM of one statement, which then overlaps others of its kind but no `exclusively` with that lock. */
export function sharedLock(lock: Lock): string {
  return `pg_advisory_xact_lock_shared(${LOCK_SPACE}, ${LOCKS[lock]})`;
}

/** The metadata database. Every fault leaves here as a MillraceError, without the password or a query's values. */
export class Database {
  private readonly source: DataSource;
  private readonly lines = new Map<Lock, LimitFunction>();

  constructor(private readonly location: DatabaseLocation) {
    this.source = new DataSource({
      type: 'postgres',
      entities: [ConnectionEntity, MappingEntity, RunEntity, WorkflowEntity],
      migrations: [CreateTables, AddTokensAndAudit, AddScheduling, AddTelemetry, AddTakeovers, DropWaiting, ClearPlans],
      migrationsTableName: '_millrace_service_migrations',
      installExtensions: false,
      applicationName: 'millrace-service',
      connectTimeoutMS: 10_000,
      extra: {
        connectionString: location.url,
        // What the URL says of TLS takes precedence.
        ...(postgresNeedsTls(hostOf(location.url)) && { ssl: true }),
        keepAlive: true,
        query_timeout: ANSWER_LIMIT_MS,
        ...(location.singleSession && { max: 1, idleTimeoutMillis: 0, ssl: false }),
      },
    });
  }

  /** Connects, and brings the tables up to date. Any number of processes may do so at once. */
  async open(): Promise<void> {
    await this.use(() => this.source.initialize());
    await this.exclusively('migrations', ({ queryRunner }) =>
      new MigrationExecutor(this.source, queryRunner).executePendingMigrations(),
    );
  }

  async use<T>(action: Action<T>): Promise<T> {
    try {
      return await action(this.source.manager);
    } catch (error) {
      if (error instanceof MillraceError) throw error;
      const { url, setting } = this.location;
      const code = FAULTS.find(([states]) => states.test(codeOf(error)))?.[1] ?? 'connection_failed';
      const message = scrubSecrets(messageOf(error), secretsOf(urlSchema(['postgres://']), url));
      if (/^(FATAL|PANIC)$/.test((error as { severity?: string }).severity ?? '')) this.location.onFatal?.(message);
      const advice = /does not support SSL/.test(message) ? '; to do without TLS, add sslmode=disable to the URL' : '';
      throw new MillraceError(code, message + advice).at(`metadata database (${setting})`);
    }
  }

  /** The rows that one statement returns. */
  query<Row>(sql: string, parameters: unknown[] = []): Promise<Row[]> {
    return this.use(async () => {
      const runner = this.source.createQueryRunner();
      const { records } = await runner.query(sql, parameters, true).finally(() => runner.release());
      return records as Row[];
    });
  }

  /** For any transaction that writes. */
  transaction<T>(action: Action<T>): Promise<T> {
    return this.use((pool) =>
      pool.transaction('READ COMMITTED', async (manager) => {
        if (!this.location.singleSession) {
          await manager.query(`SET LOCAL idle_in_transaction_session_timeout = '${FROZEN_AFTER}'`);
        }
        return action(manager);
      }),
    );
  }

  /** A transaction that no other with the same lock overlaps, in any process. */
  exclusively<T>(lock: Lock, action: Action<T>): Promise<T> {
    // They line up here, since in the database they would take every session from reads and heartbeats.
    const line = this.lines.get(lock) ?? pLimit(1);
    this.lines.set(lock, line);
    const deadline = Date.now() + ANSWER_LIMIT_MS;
    return line(() =>
      this.use(() => {
        if (Date.now() > deadline) throw new Error(`too busy: no turn came within ${ANSWER_LIMIT_MS / 1000} s`);
        return this.transaction(async (manager) => {
          await manager.query('SELECT pg_advisory_xact_lock($1, $2)', [LOCK_SPACE, LOCKS[lock]]);
          return action(manager);
        });
      }),
    );
  }

  async close(): Promise<void> {
    if (this.source.isInitialized) await this.source.destroy();
  }
}

function hostOf(url: string): string | null {
  try {
    return parse(url).host;
  } catch {
    // Connecting fails in the same way, and reports it.
    return null;
  }
}
