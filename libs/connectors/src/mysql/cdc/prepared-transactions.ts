import type { Key } from '#kits/change-log/log-tap';

/** The changes of a larger transaction are not kept. Its tables then count as changed in every row. */
const MOST_CHANGES = 10_000;

export interface KeyChange {
  /** An index into the watched tables. */
  table: number;
  before: Key | undefined;
  after: Key | undefined;
}

/**
 * Holds back the changes of XA transactions. Their rows are logged at the prepare, but cannot be selected until the
 * commit, which is logged as a transaction of its own.
 */
export class PreparedTransactions {
  private readonly prepared = new Map<string, KeyChange[]>();
  private current?: { id: string; changes: KeyChange[]; whole: Set<number> };

  /** Whether the events that are being read belong to an XA transaction. */
  get isOpen(): boolean {
    return this.current !== undefined;
  }

  begin(): void {
    this.current = { id: '', changes: [], whole: new Set() };
  }

  add(change: KeyChange): void {
    const { current } = this;
    if (current && current.changes.length < MOST_CHANGES) current.changes.push(change);
    else current?.whole.add(change.table);
  }

  /** Ends the open transaction. Returns its changes if it commits in one phase. */
  prepare(commitsAtOnce: boolean): KeyChange[] {
    const { id = '', changes = [], whole = [] } = this.current ?? {};
    this.current = undefined;
    const all = [...changes, ...[...whole].map((table) => ({ table, before: null, after: null }))];
    if (!commitsAtOnce) this.prepared.set(id, all);
    return commitsAtOnce ? all : [];
  }

  /** Returns the changes that a statement commits, or 'unknown' if they were prepared before this part of the log. */
  take(statement: string): KeyChange[] | 'unknown' {
    const [, verb, id = ''] = /^XA (START|END|COMMIT|ROLLBACK) (\S+)/.exec(statement) ?? [];
    if (verb === 'START') this.begin();
    if (verb === 'END' && this.current) this.current.id = id;
    if (verb !== 'COMMIT' && verb !== 'ROLLBACK') return [];
    const changes = this.prepared.get(id) ?? 'unknown';
    this.prepared.delete(id);
    return verb === 'COMMIT' ? changes : [];
  }
}
