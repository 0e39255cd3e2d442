import {
  EMPTY_STATE,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  showTableName,
  type State,
  STATE_FORMAT,
  type StateKey,
  type TableName,
} from '#model';
import { Bookkeeping, BOOKKEEPING_TABLES, type BookkeepingTable, stateFromText } from '#sql';
import { superseded } from '../state/superseded.js';
import { inTransaction, queryTexts, type Session } from './session.js';
import type { TargetFeatures } from './target-features.js';

/** A target's state and ledger for the tables of one schema. */
export class StateStore {
  readonly sql: Bookkeeping;
  private areFound = false;
  private isPublished?: boolean;
  private creating?: Promise<void>;

  constructor(
    private readonly session: Session & Pick<TargetFeatures, 'publishesNewTables'>,
    private readonly schema: string,
  ) {
    this.sql = new Bookkeeping(session.dialect, schema);
  }

  async exists(): Promise<boolean> {
    if (this.areFound) return true;
    const tables = await this.session.catalog.tables(this.schema, BOOKKEEPING_TABLES);
    return (this.areFound = BOOKKEEPING_TABLES.every((name) => tables.includes(name)));
  }

  /** Creates the bookkeeping tables, unless they exist. */
  create(): Promise<void> {
    return (this.creating ??= this.createMissing());
  }

  private async createMissing(): Promise<void> {
    if (await this.exists()) return;
    await ensureSchema(this.session, this.schema);
    const creations = BOOKKEEPING_TABLES.map((name) => this.sql.create(name));
    for (const name of (await tryAtOnce(this.session, creations)) ? [] : BOOKKEEPING_TABLES)
      await ensureTable(this.session, { schema: this.schema, name }, this.sql.create(name));
    this.areFound = true;
  }

  /** Creates the tables and the rows that a compare-and-swap on `key` needs. */
  async open(key: StateKey): Promise<void> {
    await this.create();
    for (const statement of this.sql.addStates(key)) await this.insertOnce('_millrace_state', statement);
  }

  /** Whether a new table of this schema is replicated to subscribers. */
  async publishesNewTables(): Promise<boolean> {
    return (this.isPublished ??= (await this.session.publishesNewTables?.(this.schema)) ?? false);
  }

  /**
   * Makes other writers of the table wait until the transaction ends. Returns whether that was needed, which it is only
   * if the database does not enforce keys.
   */
  async holdWriters(table: BookkeepingTable): Promise<boolean> {
    const { session, sql } = this;
    if (!session.dialect.holdWriters) return false;
    // If the dialect has no statement for this, all writers update one row of the state table. If two insert that row
    // at once, the update locks both copies.
    const shared = { schema: this.schema, name: '_millrace_state' };
    const hold = sql.holdWriters(table) ?? [
      sql.addState({ table: shared, mapping: sql.tableLock }),
      sql.lockTable(shared),
    ];
    for (const statement of [hold].flat()) await session.execute(statement);
    return true;
  }

  async insertOnce(table: BookkeepingTable, insert: string): Promise<void> {
    const { session } = this;
    if (session.dialect.holdWriters) {
      await inTransaction(session, () => this.holdWriters(table).then(() => session.execute(insert)));
      return;
    }
    await session.execute(insert).catch((error: unknown) => {
      if (MillraceError.from(error).code !== 'duplicate_key') throw error;
    });
  }

  async states(table: TableName, forMapping?: string): Promise<State[]> {
    return (await this.session.query(this.sql.selectStates(table, forMapping))).map(([mapping, version, json]) => {
      const content = json ? stateFromText(json) : EMPTY_STATE;
      if (content.format > STATE_FORMAT) {
        throw new MillraceError('invalid_config', `the state of "${mapping}" was written by a newer Millrace; upgrade`);
      }
      return { ...content, mapping: String(mapping), version: Number(version) };
    });
  }

  async result(runId: string, table: TableName, mapping?: string): Promise<LoadResult | null> {
    const [json] = await queryTexts(this.session, this.sql.selectResult(runId, table, mapping));
    return json === undefined ? null : (JSON.parse(json) as LoadResult);
  }

  /** Looks up what these runs have committed to the tables of this schema. */
  async results(runIds: string[]): Promise<(runId: string, key: StateKey) => LoadResult | undefined> {
    const rows = await this.session.query(this.sql.selectResults([...new Set(runIds)]));
    const byKey = new Map(rows.map(([json, ...key]) => [JSON.stringify(key), json]));
    return (runId, { table, mapping }) => {
      const json = byKey.get(JSON.stringify([runId, showTableName(table), mapping]));
      return json ? (JSON.parse(json) as LoadResult) : undefined;
    };
  }

  /** Why a load's work table is closed or gone: another run has won, or else the work must be done again. */
  async whyWorkIsLost(load: LoadPlan): Promise<MillraceError> {
    const { table, mapping } = load.stateKey;
    const state = (await this.states(table)).find((candidate) => candidate.mapping === mapping);
    if (state && state.version !== load.expectedVersion) return superseded(load);
    return new MillraceError('plan_outdated', 'this plan has been given up, or its work table was removed');
  }
}

/**
 * Makes objects in one round trip, where the database can, and tells whether that has worked. It fails as a whole if
 * another attempt has made some of them, and the caller then makes them one by one.
 */
export async function tryAtOnce(session: Session, statements: string[]): Promise<boolean> {
  const sql = session.dialect.withoutSync?.(statements);
  return (
    sql !== undefined &&
    session.execute(sql).then(
      () => true,
      () => false,
    )
  );
}

export async function ensureSchema(session: Session, schema: string): Promise<void> {
  const create = session.dialect.createSchema(schema);
  const exists = async (): Promise<boolean> =>
    (await session.catalog.schemas()).includes(session.dialect.storedName(schema));
  if (create !== undefined) return ensure(session, create, exists);
  if (!(await exists()))
    throw new MillraceError('not_found', `schema "${schema}" does not exist, and only an administrator can create one`);
}

export function ensureTable(session: Session, table: Required<TableName>, create: string): Promise<void> {
  return ensure(session, create, () => tableExists(session, table));
}

/** Creates a table that is unlikely to exist, without checking first. It is no error if the table does exist. */
export function createTable(session: Session, table: Required<TableName>, create: string): Promise<void> {
  return createOnce(session, create, () => tableExists(session, table));
}

async function tableExists(session: Session, { schema, name }: Required<TableName>): Promise<boolean> {
  const stored = session.dialect.storedName(name);
  return (await session.catalog.tables(schema, [stored])).includes(stored);
}

/**
 * Creates an object if it is missing. IF NOT EXISTS would need the right to create even when there is nothing to do,
 * and still fails in a race.
 */
async function ensure(session: Session, create: string, exists: () => Promise<boolean>): Promise<void> {
  if (!(await exists())) await createOnce(session, create, exists);
}

async function createOnce(session: Session, create: string, exists: () => Promise<boolean>): Promise<void> {
  try {
    await session.execute(create);
  } catch (error) {
    if (!(await exists())) throw error;
  }
}
