import { type CommitPlan, type LoadResult, MillraceError, type Plan, type TableName } from '#model';
import { tableId } from '#sql';
import { inTransaction, type StatementResult, type WritingSession } from './session.js';
import { SqlCommit } from './sql-commit.js';
import type { StateStore } from './state-store.js';
import { StatementBundler } from './statement-bundler.js';

/** A change to a target table's definition is noticed after this long, or up to twice that. */
const REMEMBERED_MS = 10_000;

/** Commits a follower's batches on one session. A batch is many small loads, so round trips are most of its time. */
export class BatchCommits {
  /** The session, with a memory for what the catalogue says of each table. */
  private readonly session: WritingSession;

  constructor(
    session: WritingSession,
    private readonly stores: () => (table: TableName) => StateStore,
  ) {
    this.session = withCatalogReads(session, remembered);
  }

  async commit(plan: Plan, commit: CommitPlan, rowsByRead: number[]): Promise<LoadResult[]> {
    const { session } = this;
    const apply = (through: WritingSession): Promise<LoadResult[]> =>
      inTransaction(session, () =>
        new SqlCommit(through, plan, commit, this.stores(), through !== session).applyBatch(rowsByRead),
      );
    const tables = new Set(commit.loads.map(({ stateKey }) => tableId(stateKey.table)));
    if (!session.runAll || tables.size < Math.max(commit.loads.length, 2)) return apply(session);
    return apply(bundling(session, new StatementBundler(session.runAll.bind(session)))).catch((error: unknown) => {
      if (MillraceError.from(error).code === 'connection_failed') throw error;
      // One statement at a time, a load can recover from its error, or else the error names its table.
      return apply(session);
    });
  }
}

function bundling(session: WritingSession, bundler: StatementBundler<StatementResult>): WritingSession {
  const reading = withCatalogReads(
    session,
    (read) =>
      (...given) =>
        bundler.inTurn(() => read(...given)),
  );
  return withMembers(reading, {
    query: async (sql) => (await bundler.run(sql)).rows,
    execute: async (sql) => (await bundler.run(sql)).count,
  });
}

type Wrapper = <Given extends unknown[], Result>(
  read: (...given: Given) => Promise<Result>,
) => (...given: Given) => Promise<Result>;

/** Wraps the reads of the catalogue that applying a load makes. */
function withCatalogReads(session: WritingSession, wrap: Wrapper): WritingSession {
  const { catalog } = session;
  return withMembers(session, {
    catalog: withMembers(catalog, { tableColumns: wrap(catalog.tableColumns.bind(catalog)) }),
    structureOf: session.structureOf && wrap(session.structureOf.bind(session)),
    // The tables of a batch are seldom those of the last, so each table's own keys are read with its structure.
    foreignKeysAround: undefined,
  });
}

function remembered<Given extends unknown[], Result>(
  read: (...given: Given) => Promise<Result>,
): (...given: Given) => Promise<Result> {
  const results = new Map<string, { result: Result; until: number }>();
  return async (...given) => {
    const key = JSON.stringify(given);
    const known = results.get(key);
    if (known && Date.now() < known.until) return known.result;
    const result = await read(...given);
    // The times differ, so that no one batch has to read all the tables again.
    results.set(key, { result, until: Date.now() + REMEMBERED_MS * (1 + Math.random()) });
    return result;
  };
}

/** Returns a view of the object in which these members replace its own. */
function withMembers<T extends object>(object: T, members: Partial<T>): T {
  return new Proxy(object, {
    get(_, name) {
      if (name in members) return members[name as keyof T];
      const member = object[name as keyof T];
      return typeof member === 'function' ? (member.bind(object) as unknown) : member;
    },
  });
}
