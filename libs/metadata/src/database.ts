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
import { AddCopies } from './migrations/add-copies.js';
import { AddFollowing } from './migrations/add-following.js';
import { AddReceivers } from './migrations/add-receivers.js';
import { AddRenamesAndExpiry } from './migrations/add-renames-and-expiry.js';
import { AddScheduling } from './migrations/add-scheduling.js';
import { AddTakeovers } from './migrations/add-takeovers.js';
import { AddTelemetry } from './migrations/add-telemetry.js';
import { AddTokensAndAudit } from './migrations/add-tokens-and-audit.js';
import { ClearPlans } from './migrations/clear-plans.js';
import { CreateTables } from './migrations/create-tables.js';
import { DropWaiting } from './migrations/drop-waiting.js';

export interface DatabaseLocation {
  url: string;
  /** The environment variable that error messages name as the source of the URL. */
  setting: string;
  /** Set this for a server that supports only one session, which is then kept open and shared. */
  singleSession?: boolean;
  /** Called after an error with which the server ends the session or shuts down. */
  onFatal?: (message: string) => void;
}

/** The first half of every advisory lock's key: "mlrs" in ASCII. */
const LOCK_SPACE = 0x6d6c7273;
const LOCKS = { migrations: 1, catalog: 2, admission: 3, notices: 4, sessions: 10 } as const;

type Lock = keyof typeof LOCKS;
type Action<T> = (manager: EntityManager) => Promise<T>;

const ANSWER_LIMIT_MS = 30_000;
/** The server ends a transaction that is idle for this long, so that a frozen process cannot keep its locks. */
const FROZEN_AFTER = '5s';

// Maps SQLSTATEs to error codes, and the first match applies. An error without a SQLSTATE did not come from the server.
const ERROR_CODES: [RegExp, ErrorCode][] = [
  [/^28/, 'login_refused'],
  [/^3D000/, 'not_found'],
  [/^42501/, 'permission_denied'],
  [/^53100/, 'disk_full'],
  [/^(08|25006|25P03|40|53|57)/, 'connection_failed'],
  [/^(\d|XX)/, 'database_error'],
];

/**
 * Returns a FROM item that takes the lock in shared mode. Statements that use it can run concurrently with each other,
 * but not with `exclusively` on the same lock.
 */
export function sharedLock(lock: Lock): string {
  return `pg_advisory_xact_lock_shared(${LOCK_SPACE}, ${LOCKS[lock]})`;
}

/** The metadata database. Every error is rethrown as a MillraceError, without the password or a query's values. */
export class Database {
  private readonly source: DataSource;
  private readonly queues = new Map<Lock, LimitFunction>();

  constructor(private readonly location: DatabaseLocation) {
    this.source = new DataSource({
      type: 'postgres',
      entities: [ConnectionEntity, MappingEntity, RunEntity, WorkflowEntity],
      migrations: [
        CreateTables,
        AddTokensAndAudit,
        AddScheduling,
        AddTelemetry,
        AddTakeovers,
        DropWaiting,
        ClearPlans,
        AddFollowing,
        AddReceivers,
        AddRenamesAndExpiry,
        AddCopies,
      ],
      migrationsTableName: '_millrace_service_migrations',
      installExtensions: false,
      applicationName: 'millrace-service',
      connectTimeoutMS: 10_000,
      extra: {
        connectionString: location.url,
        // An `sslmode` in the URL takes precedence over this default.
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
      const code = ERROR_CODES.find(([states]) => states.test(codeOf(error)))?.[1] ?? 'connection_failed';
      const message = scrubSecrets(messageOf(error), secretsOf(urlSchema(['postgres://']), url));
      if (/^(FATAL|PANIC)$/.test((error as { severity?: string }).severity ?? '')) this.location.onFatal?.(message);
      const advice = /does not support SSL/.test(message) ? '; to do without TLS, add sslmode=disable to the URL' : '';
      throw new MillraceError(code, message + advice).at(`metadata database (${setting})`);
    }
  }

  /** Runs one statement and returns its rows. */
  query<Row>(sql: string, parameters: unknown[] = []): Promise<Row[]> {
    return this.use(async () => {
      const runner = this.source.createQueryRunner();
      const { records } = await runner.query(sql, parameters, true).finally(() => runner.release());
      return records as Row[];
    });
  }

  /** Runs a transaction that writes. The server ends it if this process freezes. */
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

  /** Runs a transaction under an advisory lock, which excludes other transactions with that lock in every process. */
  exclusively<T>(lock: Lock, action: Action<T>): Promise<T> {
    // Callers queue in this process first. If they all waited in the database, they would use up the pool and block
    // reads and heartbeats.
    const queue = this.queues.get(lock) ?? pLimit(1);
    this.queues.set(lock, queue);
    const deadline = Date.now() + ANSWER_LIMIT_MS;
    return queue(() =>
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
    // The attempt to connect will fail on the same malformed URL, and report it.
    return null;
  }
}
