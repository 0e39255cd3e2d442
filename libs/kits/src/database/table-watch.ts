import { isDeepStrictEqual } from 'node:util';
import {
  type Column,
  itemAt,
  type LoadPlan,
  matchesKeys,
  MillraceError,
  type TableChange,
  type TableName,
} from '#model';
import { userStatements } from '#sql';
import { type RowSample, SampleReader } from './row-sample.js';
import type { Outcomes } from './run-statements.js';
import { queryTexts, type Session } from './session.js';
import type { StateStore } from './state-store.js';

/** How many rows the sample keeps. The older ones are a reserve, in case a later load deletes the newest. */
const MOST_PRESENT_ROWS = 6;
/** A longer value is unlikely to be a key, and is too large to store in the state. */
const LONGEST_VALUE = 400;

/** What the state table knows of a target table as a whole, in the row that also serves as its lock. */
interface TableRecord {
  /** How often the table was found to have lost rows. A mapping whose state has a lower number may have lost some. */
  generation: number;
  sample?: RowSample;
}

/**
 * Notices that a target table was restored, emptied or replaced while its state was not. Every load into the table
 * keeps the sample current, so that one mapping's changes do not look like a loss to another.
 */
export class TableWatch {
  private record: TableRecord = { generation: 0 };
  private stored?: string;

  constructor(
    private readonly session: Session,
    private readonly store: StateStore,
    private readonly table: Required<TableName>,
  ) {}

  /** Returns the table's current generation, which is a new one if it has lost a sampled row. It changes nothing. */
  async inspect(columns: Column[] | null): Promise<{ generation: number; isSampled: boolean }> {
    for (;;) {
      const { generation, sample } = await this.readRecord();
      if (!sample || !columns) return { generation, isSampled: false };
      if (await new SampleReader(this.session, this.table, columns).isIntact(sample))
        return { generation, isSampled: true };
      // If the sample has changed meanwhile, a load committed in between and the check is repeated.
      if (isDeepStrictEqual(sample, (await this.readRecord()).sample))
        return { generation: generation + 1, isSampled: true };
    }
  }

  /**
   * Fails if rows were lost since the run was planned. Call it at the start of the load's transaction, with the table's
   * lock.
   */
  async begin({ watch, tableChange }: LoadPlan, columns: Column[] | null): Promise<void> {
    if (!watch) return;
    // Where DDL commits, the table may have been altered already, and its checksums with it.
    const { generation } = await this.inspect(changesTable(tableChange) ? null : columns);
    if (generation > watch.generation && watch.addsRows) {
      throw new MillraceError('plan_outdated', 'the target table lost rows during the run');
    }
    const isNewGeneration = Math.max(generation, watch.generation) > this.record.generation;
    const startsOver = isNewGeneration || tableChange.kind === 'create';
    this.record = {
      generation: Math.max(generation, watch.generation),
      sample: startsOver ? undefined : this.record.sample,
    };
  }

  /** Takes over what another load of the same commit has recorded of the table since `begin`. */
  async catchUp(): Promise<void> {
    const { record, stored } = this;
    const { generation, sample } = await this.readRecord();
    this.record = this.stored === stored ? record : { generation: Math.max(generation, record.generation), sample };
  }

  /** Stores the new sample at the end of the transaction. `columns` returns the table's columns at that point. */
  async finish(load: LoadPlan, outcomes: Outcomes, columns: () => Promise<Column[] | null>): Promise<void> {
    if (!load.watch) return;
    const record = JSON.stringify({ ...this.record, sample: await this.nextSample(load, outcomes, columns) });
    if (record !== this.stored) await this.session.execute(this.store.sql.writeTableRecord(this.table, record));
  }

  private async nextSample(
    load: LoadPlan,
    outcomes: Outcomes,
    columns: () => Promise<Column[] | null>,
  ): Promise<RowSample | undefined> {
    const { session, table } = this;
    const changedKeys = outcomes.changedKeys
      .map((key) => Object.entries(key).filter(([, text]) => (text?.length ?? 0) <= LONGEST_VALUE))
      .flatMap((values) => (values.length > 0 ? [Object.fromEntries(values)] : []));
    // No sample is kept if `postSql` runs after the commit, because its changes would look like lost rows.
    if (userStatements(session.dialect, load, 'postSql').outside.length > 0) return undefined;
    // The old keys may be values that a mask now hides.
    const old = load.unmasked?.length ? undefined : this.record.sample;
    const compared = changedKeys.length > 0 ? comparedColumns(load) : old?.compared;
    if (compared === undefined) return undefined;
    const checkpoint = (compared === null && (await session.activity?.checkpoint(table))) || undefined;
    const runsOwnSql = load.preSql.length + load.postSql.length > 0 || load.templates !== undefined;
    const isAltered = old !== undefined && changesTable(load.tableChange);
    const onlyInserted = !runsOwnSql && !isAltered && !load.emptying && outcomes.updated + outcomes.deleted === 0;
    if (old && onlyInserted && outcomes.inserted === 0) return { ...old, checkpoint };
    if (checkpoint !== undefined && onlyInserted && !load.rejects) {
      // Looking the rows up would read the whole table in every run.
      const rows = changedKeys.length > 0 ? [{ key: itemAt(changedKeys, 0), count: 1, checksum: null }] : old?.rows;
      return rows && { rows, compared, checkpoint };
    }
    const reserve = compared !== null || changedKeys.length === 0 ? (old?.rows ?? []).map(({ key }) => key) : [];
    const keys = [...new Map([...changedKeys, ...reserve].map((key) => [JSON.stringify(key), key])).values()];
    const found = await new SampleReader(session, table, (await columns()) ?? []).read(keys, compared);
    const present = found.filter(({ count }) => count > 0).slice(0, MOST_PRESENT_ROWS);
    return { rows: [...(found[0]?.count === 0 ? [found[0]] : []), ...present], compared, checkpoint };
  }

  private async readRecord(): Promise<TableRecord> {
    [this.stored] = await queryTexts(this.session, this.store.sql.selectTableRecord(this.table));
    return (this.record = this.stored ? (JSON.parse(this.stored) as TableRecord) : { generation: 0 });
  }
}

export function changesTable(change: TableChange): boolean {
  return change.kind === 'create' || change.add.length + change.widen.length > 0;
}

/**
 * Chooses the columns for the sample's checksums. A precise update time is enough, since it tells any two versions of a
 * row apart and only Millrace writes it.
 */
function comparedColumns({ rules, managedColumns, transform }: LoadPlan): RowSample['compared'] {
  if (!matchesKeys(rules)) return null;
  const { updated, deleted, changeType, current, validTo } = managedColumns;
  const isPrecise = updated !== undefined && 'precision' in updated.type && updated.type.precision >= 3;
  const values = isPrecise
    ? [updated]
    : transform.filter(({ onChange }) => onChange !== 'ignore').map(({ target }) => target);
  return [...values, deleted, changeType, current, validTo].flatMap((column) => column?.name ?? []);
}
