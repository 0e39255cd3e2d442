import { itemAt, listsBy, type TableChange, type TableName } from '#model';
import type { LoadContext } from '../load-context.js';
import type { LoadStatement } from '../statement.js';
import type { ForeignKey } from '../target-structure.js';

/** A target table with its loads. It has several if they have an origin column. */
export interface JoinedTable {
  loads: JoinedLoad[];
  parents: Reference[];
}

/** A foreign key between two of the tables. */
export interface Reference {
  key: ForeignKey;
  parent: JoinedTable;
  child: JoinedTable;
  /** The loads of the parent table whose rows this load of the child table may refer to. */
  parentsOf(load: JoinedLoad): LoadContext[];
}

export function tableId({ schema, name }: TableName): string {
  return JSON.stringify([schema, name]);
}

/** Finds the foreign keys among the loads' tables, and adds each load's children to its context. */
export function joinTables(loads: JoinedLoad[]): { tables: JoinedTable[]; references: Reference[] } {
  const byTable = listsBy(loads, ({ context }) => tableId(context.load.stateKey.table));
  const tables = new Map([...byTable].map(([id, own]): [string, JoinedTable] => [id, { loads: own, parents: [] }]));
  const references: Reference[] = [];
  for (const parent of tables.values()) {
    const { structure } = itemAt(parent.loads, 0).context.facts;
    const children: [ForeignKey, (load: JoinedLoad) => LoadContext[]][] = [];
    for (const key of structure.referrers) {
      const child = tables.get(tableId(key.child)) ?? tables.get(tableId(key.partitionedChild ?? key.child));
      if (!child || child === parent) continue;
      const reference = { key, parent, child, parentsOf: partnersAmong(parent.loads) };
      references.push(reference);
      child.parents.push(reference);
      children.push([key, partnersAmong(child.loads)]);
    }
    for (const load of parent.loads) {
      const known = new Map(children.map(([key, childrenOf]) => [key, childrenOf(load)]));
      load.context = load.context.with({ structure, children: known });
    }
  }
  return { tables: [...tables.values()], references };
}

/**
 * Returns a lookup of the loads that another load's rows can be related to. If both tables have an origin column, those
 * are the loads of the same origin.
 */
function partnersAmong(loads: JoinedLoad[]): (load: JoinedLoad) => LoadContext[] {
  const contexts = loads.map(({ context }) => context);
  const byOrigin = listsBy(contexts, ({ load }) => load.origin);
  return ({ context: { load } }) => (load.origin !== undefined && byOrigin.get(load.origin)) || contexts;
}

/** A load whose table has been altered, and is ready for its rows. */
export interface JoinedLoad {
  context: LoadContext;
  readonly change: TableChange;
  run(statements: LoadStatement[]): Promise<void>;
  /** Whether the query gives a row. */
  finds(query: string): Promise<boolean>;
}
