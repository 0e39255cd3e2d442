import { randomBytes } from 'node:crypto';
import {
  type ChunkFormat,
  type Column,
  type CommitPlan,
  itemAt,
  type KeyChoice,
  type LoadInput,
  type Mapping,
  MillraceError,
  type Plan,
  type PreparedRead,
  type ReadColumn,
  type ReadPlan,
  type ReadRequest,
  type Reload,
  type Source,
  type SourceSelection,
  type TableName,
  type TargetCapabilities,
} from '#model';
import type { Connections, KeptSource } from '../connections.js';
import { currentInstant, workTableName } from '../run-spec.js';
import type { Destination } from './destination.js';
import { fillOf } from './fill.js';
import { refuseDoubtfulEmptying } from './hidden-rows.js';
import { withOriginType } from './origin-column.js';
import type { PlanFacts } from './plan-facts.js';
import type { Purpose } from './purpose.js';

export interface PlannedRead {
  index: number;
  read: PreparedRead;
}

export interface Planned {
  plan: Plan;
  /** The facts of each load, in the order of the destinations. */
  facts: PlanFacts[];
  /** For each read, the statements of its partitions. */
  statements: string[][];
}

export interface PendingTable {
  connection: string;
  table: TableName;
  /** Set if the table exists already. */
  location?: string;
  columns: Column[];
  /** Set if the load creates the table. */
  newPrimaryKey?: string[];
  /** False if the load is known to bring nothing new. */
  mayChange: boolean;
}

type Request = Omit<ReadRequest, 'mayHoldSnapshot' | 'sharesInstant'>;

export interface DraftSettings {
  runId: string;
  planId?: string;
  purpose: Purpose;
  /** Whether the loads into one connection share a transaction. */
  atomic: boolean;
  /** Whether other mappings that read this connection are read at the same instant. */
  sharesInstant(connection: string): boolean;
}

/** Collects the reads and commits of a plan while it is being made. */
export class PlanDraft {
  /**
   * The destinations, by index, that turn out to need the whole source, each with the reason. The run is then planned
   * again.
   */
  readonly reloads = new Map<number, Reload>();
  /** The destinations that were given one partition for a comparison which they cannot have. They are planned again too. */
  readonly incomparable = new Map<number, string>();
  /** The sessions that have fetched the rows of a read, by its index. */
  readonly fetched = new Map<number, KeptSource>();
  readonly purpose: Purpose;
  private readonly id: string;
  private readonly reads: ReadPlan[] = [];
  private readonly statements: string[][] = [];
  private readonly formats = new Map<number, ChunkFormat>();
  private readonly landings: CommitPlan[] = [];
  private readonly loaded: { index: number; commit: CommitPlan; facts: PlanFacts; warnings: string[] }[] = [];
  private readonly releases: (() => Promise<void>)[] = [];
  private readonly receipted = new Set<string>();
  private workTables = 0;

  constructor(
    readonly connections: Connections,
    private readonly settings: DraftSettings,
  ) {
    this.purpose = settings.purpose;
    this.id = settings.planId ?? randomBytes(4).toString('hex');
  }

  prepare(source: Source, request: Request): Promise<PreparedRead> {
    const { connection } = request.selection;
    const [mayHoldSnapshot, sharesInstant] = [
      this.connections.hasSpareSession(connection),
      this.settings.sharesInstant(connection),
    ];
    return prepare(source, { ...request, mayHoldSnapshot, sharesInstant });
  }

  /** Opens a source session that stays open until the draft is released. */
  async keep(connection: string): Promise<KeptSource> {
    const { value, release } = await this.connections.keepSource(connection);
    this.releases.push(release);
    return value;
  }

  async read(
    request: Request,
    { group, label, kept }: { group: Destination[]; label?: string; kept?: KeptSource },
  ): Promise<PlannedRead> {
    const { selection } = request;
    const use = async (source: Source): Promise<PreparedRead> =>
      withOriginType(await this.prepare(source, request), itemAt(group, 0).mapping);
    const read = await (kept ? kept(use) : this.connections.withSource(selection.connection, use));
    for (const { index } of group) if (read.reload) this.reloads.set(index, read.reload);
    if (label !== undefined)
      read.partitions = read.partitions.map((one) => ({ ...one, label: `${label}: ${one.label}` }));
    const index = this.addRead(selection, read, itemAt(group, 0));
    if (kept && read.fetchedRows !== undefined) {
      if (read.fetchedRows === 0 && !request.incremental) group.forEach(refuseDoubtfulEmptying);
      itemAt(this.reads, index).stagedAs = randomBytes(6).toString('hex');
      this.fetched.set(index, kept);
    }
    return { index, read };
  }

  /** Prepares a read without adding it to the plan, because it becomes part of another read's query. */
  prepareOnly(request: Request): Promise<PreparedRead> {
    return this.connections.withSource(request.selection.connection, (source) => this.prepare(source, request));
  }

  private addRead(asked: SourceSelection, read: PreparedRead, { index: destination, mapping }: Destination): number {
    const { columns, context, partitions, statements, snapshot, log, isSmall } = read;
    // Several reads of one feed end at the same position, so only the first keeps its receipt.
    const receipt = this.receipted.has(mapping.name) ? undefined : read.receipt;
    if (receipt !== undefined) this.withholdReceipts(mapping);
    // `use` is dropped, since it may be long and the context has all that the read needs of it.
    const selection = { ...asked, use: undefined };
    this.statements.push(statements);
    return (
      this.reads.push({
        connection: selection.connection,
        selection,
        columns,
        format: 'csv',
        context,
        partitions,
        receipt,
        snapshot,
        log,
        isSmall,
        destination,
      }) - 1
    );
  }

  withholdReceipts({ name }: Mapping): void {
    this.receipted.add(name);
  }

  derive(selection: SourceSelection, columns: ReadColumn[], derived: ReadPlan['derived'], statement: string): number {
    const { connection } = selection;
    const partitions = [{ label: `transformed in ${connection}`, slice: null }];
    this.statements.push([statement]);
    return this.reads.push({ connection, selection, columns, format: 'csv', context: {}, partitions, derived }) - 1;
  }

  /**
   * Chooses the read's chunk format. Any but CSV has the source's own representation, which loads only into the same
   * types.
   */
  deliver(
    index: number,
    read: PreparedRead,
    { columns, valueChecks }: LoadInput,
    capabilities: TargetCapabilities,
  ): void {
    const untouched =
      !valueChecks.some(({ always }) => always) &&
      read.columns.every(
        (column, at) => !column.mask && capabilities.storedAs(column).native.name === itemAt(columns, at).native.name,
      );
    const format = (untouched && read.formats.find((one) => capabilities.formats.includes(one))) || 'csv';
    this.formats.set(index, (this.formats.get(index) ?? format) === format ? format : 'csv');
  }

  /** Has a comparison choose the keys of the read. The extractor adds fields to its rows, so they must be CSV. */
  compareFirst(index: number, choice: KeyChoice): void {
    itemAt(this.reads, index).choice = choice;
    this.formats.set(index, 'csv');
    const compared = choice.comparison.columns.map(({ name }) => name).join(', ');
    const effect = choice.onlyRemoves
      ? 'the keys that the source lacks are removed'
      : 'only the keys that differ are read';
    this.statements[index] = itemAt(this.statements, index).map(
      (text) => `-- (${compared}) is compared with the target, and ${effect}\n${text}`,
    );
  }

  allowComparingInstead(index: number): void {
    itemAt(this.reads, index).mayCompareInstead = true;
  }

  workTable(): string {
    return workTableName(this.settings.runId, `${this.id}_${this.workTables++}`);
  }

  addCommit(commit: CommitPlan, facts: PlanFacts, run: { id: string; warnings: string[] }): void {
    const load = itemAt(commit.loads, 0);
    if (this.settings.atomic) load.run = run;
    this.loaded.push({
      index: load.destination ?? 0,
      commit,
      facts,
      warnings: this.settings.atomic ? [] : run.warnings,
    });
  }

  /**
   * Adds the work tables of a derived read whose engine is not its target. A loader's own DuckDB needs no preparing.
   */
  addLanding(index: number): void {
    const { connection, derived } = itemAt(this.reads, index);
    if (derived && !derived.own) this.landings.push({ connection, loads: [derived.landing], landsOnly: true });
  }

  /**
   * Moves a derived read into the last load, whose target is its engine. Returns whether the result stays in the
   * database.
   */
  landInLoad(index: number, mustStay: boolean): boolean {
    const read = itemAt(this.reads, index);
    const load = itemAt(itemAt(this.loaded, this.loaded.length - 1).commit.loads, 0);
    const { selection, derived } = read;
    load.inputs.push(...(derived?.landing.inputs ?? []));
    load.fill = selection.composed && derived && fillOf(load, selection.composed, derived.columns, mustStay);
    if (!load.fill) return false;
    itemAt(load.inputs, 0).setsAside = false;
    Object.assign(read, { selection: { connection: read.connection }, partitions: [], derived: undefined });
    return true;
  }

  /** Returns the tables that earlier loads of this plan change, which no other session sees until all commit. */
  pendingTables(): PendingTable[] {
    return (this.settings.atomic ? this.loaded : []).map(({ commit, facts: { target, capabilities, state, read } }) => {
      const { tableChange: change } = itemAt(commit.loads, 0);
      const planned = change.kind === 'create' ? change.columns : [...change.widen, ...change.add];
      // A query is described before any new enum type is made.
      const changed = planned.map((column) => (column.enumChange ? capabilities.storedAs(column) : column));
      const kept = (target.columns ?? []).map((old) => changed.find(({ name }) => name === old.name) ?? old);
      const pending = {
        connection: commit.connection,
        table: target.table,
        location: target.location,
        columns: [...new Set([...kept, ...changed])],
        mayChange: !state.position || JSON.stringify(state.position) !== JSON.stringify(read.position),
      };
      if (change.kind !== 'create') return pending;
      return { ...pending, newPrimaryKey: change.index?.kind === 'primary key' ? change.index.columns : [] };
    });
  }

  finish(): Planned {
    const { id, statements } = this;
    const loaded = this.loaded.toSorted((a, b) => a.index - b.index);
    const commits: CommitPlan[] = [];
    for (const { commit } of loaded) {
      const shared = this.settings.atomic && commits.find(({ connection }) => connection === commit.connection);
      if (shared) shared.loads.push(...commit.loads);
      else commits.push(commit);
    }
    const plan: Plan = {
      id,
      runId: this.settings.runId,
      instant: currentInstant(),
      reads: this.reads.map((read, index) => ({ ...read, format: this.formats.get(index) ?? 'csv' })),
      commits: [...commits, ...this.landings],
      warnings: [...new Set(loaded.flatMap(({ warnings }) => warnings))],
      joinedSourceTables: loaded[0]?.facts.source.joinedTo,
    };
    return { plan, facts: loaded.map(({ facts }) => facts), statements };
  }

  async release(): Promise<void> {
    await Promise.all(this.releases.splice(0).map((release) => release()));
  }
}

async function prepare(source: Source, request: ReadRequest): Promise<PreparedRead> {
  const spanning = request.extractors > 1 && request.columns.find(({ expression = '' }) => spansRows(expression));
  const read = await source.prepare(spanning ? { ...request, extractors: 1 } : request);
  if (read.sourceIsEmpty) {
    throw new MillraceError('empty_source', 'the source holds no rows, and options.failOnEmptySource is set');
  }
  if (!spanning) return read;
  const warning = `read as one partition, not ${request.extractors}: column "${spanning.name}" is computed from several rows`;
  return { ...read, warnings: [...read.warnings, warning] };
}

/**
 * Whether the expression has a window or an aggregate, which in a partition would see only some of the rows. An
 * aggregate in a subquery sees all rows of that subquery.
 */
function spansRows(expression: string): boolean {
  const aggregates = /\b(sum|count|avg|min|max|\w+_agg|group_concat|listagg)\s*\(/i.test(expression);
  return /\bover\s*\(/i.test(expression) || (aggregates && !/\bselect\b/i.test(expression));
}
