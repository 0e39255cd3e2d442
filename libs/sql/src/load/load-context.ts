import {
  addedColumn,
  type Column,
  type Emptying,
  itemAt,
  type LoadedColumn,
  type LoadPlan,
  type ManagedColumn,
  type RejectKind,
} from '#model';
import type { Bookkeeping } from '../bookkeeping.js';
import type { Dialect, Update } from '../dialect.js';
import type { LoadStatement } from './statement.js';
import type { ForeignKey, TargetStructure } from './target-structure.js';
import type { WorkTable } from './work-table.js';

/** A value for a column of the target. In every statement the work table is `w` and the target is `t`. */
export interface Assignment {
  target: Column;
  value: string;
}

export interface LoadedValue extends Assignment, LoadedColumn {
  /** The target's present value. */
  present: string;
  mayBeNull: boolean;
}

export type Verdict = RejectKind | 'repeated' | 'skipped' | 'deleting' | 'same' | 'changed' | 'versioned';

/** What is known only once the work table is full. */
export interface ApplyFacts {
  runId: string;
  /** In the spelling of a timestamptz. */
  instant: string;
  /** The key columns in which the work table holds a NULL, as indexes into the input's columns. */
  keysWithNulls: number[];
  /** How many rows the work table has. */
  staged: number;
  structure: TargetStructure;
  /** Set if the rows that the load would empty are merged with the source's, since other rows refer to them. */
  merged?: Emptying;
  /** Statements that need a new table to be full and indexed, such as those that bring back its views. */
  afterCreate: LoadStatement[];
  /** Whether the same transaction will only later write the parent table of one of this table's foreign keys. */
  awaitsParents: (key: ForeignKey) => boolean;
  /** Those of the structure's referrers whose child tables are loaded together with this one, and their loads. */
  children?: Map<ForeignKey, LoadContext[]>;
  /** Those of the referrers whose child tables have children of their own, and are loaded only after this one is complete. */
  laterChildren?: Map<ForeignKey, LoadContext[]>;
  /** Columns that new and changed rows get as NULL at first, since their parents are not there yet. */
  postponed?: string[];
}

/** True for a row of the work table that is still to be loaded. */
export const PENDING = 'w.note_verdict IS NULL';

/** The pieces that the statements of one load are made from. */
export class LoadContext {
  /** For FROM, UPDATE, DELETE and TRUNCATE. */
  readonly target: string;
  readonly targetName: string;
  readonly fromWork: string;
  readonly values: LoadedValue[];
  readonly key: LoadedValue[];

  constructor(
    readonly dialect: Dialect,
    readonly bookkeeping: Bookkeeping,
    readonly load: LoadPlan,
    readonly work: WorkTable,
    readonly facts: ApplyFacts,
  ) {
    this.target = dialect.rowsOf(load.stateKey.table, load.ownRowsOnly);
    this.targetName = dialect.table(load.stateKey.table);
    this.fromWork = `FROM ${work.name} w`;
    this.values = load.transform.map((loaded) => ({
      ...loaded,
      value: `w.${work.column(loaded.column)}`,
      present: this.present(loaded.target),
      mayBeNull: itemAt(work.input.columns, loaded.column).nullable,
    }));
    this.key = work.key.flatMap((index) => this.values.filter(({ column }) => column === index));
  }

  with(facts: Partial<ApplyFacts>): LoadContext {
    return new LoadContext(this.dialect, this.bookkeeping, this.load, this.work, { ...this.facts, ...facts });
  }

  present({ name }: Column): string {
    return `t.${this.dialect.identifier(name)}`;
  }

  /** Null-safe. Where one side holds no NULL, plain equality says the same and can use an index. */
  keysMatch(other: (key: LoadedValue, index: number) => string = ({ value }) => value): string {
    const { dialect, facts } = this;
    const conditions = this.key.map((key, index) => {
      const { present, target } = key;
      const value = other(key, index);
      return target.nullable && facts.keysWithNulls.includes(key.column)
        ? dialect.nullSafeEquals(dialect.asKey(present, target), dialect.asKey(value, target), target)
        : dialect.sameKey(present, value, target);
    });
    return conditions.join(' AND ');
  }

  /** The columns of the key in which two spellings can be one key, such as `bob` and `BOB`, or 1.0 and 1.00. */
  get looseKey(): LoadedValue[] {
    return this.key.filter(({ target, value }) => {
      const { name, type, native, collation } = target;
      if (type.kind === 'decimal') return type.digits === null;
      if (type.kind === 'other') return this.dialect.asKey(value, target) === value;
      const exactType = this.dialect.storedAs(addedColumn(name, type)).native.name;
      return type.kind === 'text' && (collation !== undefined || native.name !== exactType);
    });
  }

  /** Those of the named columns of the target that are loaded, in the order of the names. */
  loaded(names: string[]): LoadedValue[] {
    return names.flatMap((name) => this.values.filter(({ target }) => target.name === name));
  }

  /** The work table's key, to group or partition by. */
  keyList(): string[] {
    return this.key.map(({ value, target }) => this.dialect.asKey(value, target));
  }

  /** For a row of the work table: whether the target has one with its key. */
  inTarget(...conditions: string[]): string {
    return `EXISTS (SELECT 1 FROM ${this.target} t WHERE ${[this.keysMatch(), ...conditions].join(' AND ')})`;
  }

  /** For a row of the target: whether the work table has one with its key. */
  inWork(...conditions: string[]): string {
    return `EXISTS (SELECT 1 ${this.fromWork} WHERE ${[this.keysMatch(), ...conditions].join(' AND ')})`;
  }

  anyDiffers(columns: LoadedValue[]): string {
    const { dialect } = this;
    const each = columns.map(({ present, value, target }) => dialect.changes(present, value, target));
    return `(${each.join(' OR ') || '1 = 0'})`;
  }

  textOf(value: string, column: Column): string {
    return this.dialect.text(this.dialect.toText(value, column));
  }

  /** The assignment to one of Millrace's own columns, if the target has it. By default it gets the run's instant. */
  own(role: ManagedColumn, value?: string): Assignment[] {
    const target = this.load.managedColumns[role];
    return target ? [{ target, value: value ?? this.dialect.valueLiteral(this.facts.instant, target) }] : [];
  }

  newRowFlags(): Assignment[] {
    return [...this.own('deleted', "'N'"), ...this.own('changeType', "'I'")];
  }

  updateTarget(assignments: Assignment[], where: string, join?: Update['join']): string {
    const set = [...assignments, ...this.own('updated')].map(({ target, value }): [string, string] => [
      this.dialect.identifier(target.name),
      value,
    ]);
    return this.dialect.update({ table: this.target, alias: 't', set, join, where });
  }

  updateFromWork(assignments: Assignment[], ...conditions: string[]): string {
    const written = assignments.map(({ target, value }) => ({
      target,
      value: this.isPostponed(target) ? 'NULL' : value,
    }));
    return this.updateTarget(written, conditions.join(' AND '), {
      from: `${this.work.name} w`,
      on: this.keysMatch(),
    });
  }

  /** `rest` follows `FROM work w`. */
  insertFromWork(own: Assignment[], rest: string): string {
    const all = [
      ...this.values.filter(({ insert }) => insert),
      ...own,
      ...this.own('inserted'),
      ...this.own('updated'),
    ];
    const selected = all.map(({ target, value }) => (this.isPostponed(target) ? this.dialect.nullOf(target) : value));
    const query = `SELECT ${selected.join(', ')} ${this.fromWork} ${rest}`;
    return this.dialect.insertRows(
      this.targetName,
      all.map(({ target }) => target),
      query,
    );
  }

  /** With `picked`, a query that gives a `row_id` for each row, `where` may use its columns as `picked.…`. */
  note(notes: Record<string, string>, where: string, picked?: string): string {
    return this.dialect.update({
      table: this.work.name,
      alias: 'w',
      set: Object.entries(notes),
      join: picked === undefined ? undefined : { from: `(${picked}) picked`, on: `${this.rowId} = picked.row_id` },
      where,
    });
  }

  judge(verdict: Verdict, where: string, picked?: string): string {
    return this.note({ note_verdict: `'${verdict}'` }, where, picked);
  }

  get rowId(): string {
    return `w.${this.dialect.rowId}`;
  }

  private isPostponed({ name }: Column): boolean {
    return this.facts.postponed?.includes(name) ?? false;
  }
}

export function judged(...verdicts: Verdict[]): string {
  return `w.note_verdict IN (${verdicts.map((verdict) => `'${verdict}'`).join(', ')})`;
}
