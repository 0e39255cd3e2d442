import {
  EMPTY_STATE,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type State,
  STATE_FORMAT,
  type StateContent,
  type StateKey,
  type TableName,
} from '#model';
import { Bookkeeping, BOOKKEEPING_TABLES, type BookkeepingTable } from '#sql';
import { superseded } from '../state/superseded.js';
import { inTransaction, queryTexts, type Session } from './session.js';

/** A target's state and ledger for the tables of one schema. */
export class TargetBooks {
  readonly sql: Bookkeeping;

  constructor(
    private readonly session: Session,
    private readonly schema: string,
  ) {
    this.sql = new Bookkeeping(session.dialect, schema);
  }

  async exist(): Promise<boolean> {
    const tables = await this.session.catalog.tables(this.schema);
    return BOOKKEEPING_TABLES.every((name) => tables.includes(name));
  }

  /** Creates the tables and the version-0 rows that a compare-and-swap on `key` needs. */
  async open(key: StateKey): Promise<void> {
    if (!(await this.exist())) {
      await ensureSchema(this.session, this.schema);
      for (const name of BOOKKEEPING_TABLES)
        await ensureTable(this.session, { schema: this.schema, name }, this.sql.create(name));
    }
    for (const mapping of [this.sql.tableLock, key.mapping])
      await this.insertOnce('_millrace_state', this.sql.addState({ ...key, mapping }));
  }

  /** Until the transaction ends. Says whether that was needed, which it is only where keys are not enforced. */
  async holdWriters(table: BookkeepingTable): Promise<boolean> {
    const { session, sql } = this;
    if (!session.dialect.holdWriters) return false;
    // With no statement for it, all writers update one row of the state table. If two add it at once, both rows serve.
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

  async states(table: TableName): Promise<State[]> {
    return (await this.session.query(this.sql.selectStates(table))).map(([mapping, version, json]) => {
      const content = json ? (JSON.parse(json) as StateContent) : EMPTY_STATE;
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

  /** Why a load's work table is closed or gone: another run has won, or else the work must be done again. */
  async whyWorkIsLost(load: LoadPlan): Promise<MillraceError> {
    const { table, mapping } = load.stateKey;
    const state = (await this.states(table)).find((candidate) => candidate.mapping === mapping);
    if (state && state.version !== load.expectedVersion) return superseded(load);
    return new MillraceError('plan_outdated', 'this plan has been given up, or its work table was removed');
  }
}

export async function ensureSchema(session: Session, schema: string): Promise<void> {
  const create = session.dialect.createSchema(schema);
  const exists = async (): Promise<boolean> =>
    (await session.catalog.schemas()).includes(session.dialect.storedName(schema));
  if (create !== undefined) return ensure(session, create, exists);
  if (!(await exists()))
    throw new MillraceError('not_found', `schema "${schema}" does not exist, and only an administrator can create one`);
}

export function ensureTable(session: Session, { schema, name }: Required<TableName>, create: string): Promise<void> {
  const stored = session.dialect.storedName(name);
  return ensure(session, create, async () => (await session.catalog.tables(schema)).includes(stored));
}

/** IF NOT EXISTS would need the right to create even when there is nothing to do, and still fails in a race. */
async function ensure(session: Session, create: string, exists: () => Promise<boolean>): Promise<void> {
  if (await exists()) return;
  try {
    await session.execute(create);
  } catch (error) {
    if (!(await exists())) throw error;
  }
}
