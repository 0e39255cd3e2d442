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

/**
 * Finds the foreign keys among the loads' tables, and adds each load's children to its context. The `complete` loads
 * write nothing, and count only as children.
 */
export function joinTables(
  loads: JoinedLoad[],
  complete: LoadContext[],
): { tables: JoinedTable[]; references: Reference[] } {
  const byTable = listsBy(loads, ({ context }) => tableId(context.load.stateKey.table));
  const tables = new Map([...byTable].map(([id, own]): [string, JoinedTable] => [id, { loads: own, parents: [] }]));
  const completeByTable = listsBy(complete, ({ load }) => tableId(load.stateKey.table));
  const references: Reference[] = [];
  for (const parent of tables.values()) {
    const { structure } = itemAt(parent.loads, 0).context.facts;
    const children: [ForeignKey, (load: JoinedLoad) => LoadContext[]][] = [];
    for (const key of structure.referrers) {
      const child = childIn(tables, key);
      const childLoads = [...contextsOf(child), ...(childIn(completeByTable, key) ?? [])];
      if (childLoads.length === 0 || child === parent) continue;
      children.push([key, partnersAmong(childLoads)]);
      if (!child) continue;
      const reference = { key, parent, child, parentsOf: partnersAmong(contextsOf(parent)) };
      references.push(reference);
      child.parents.push(reference);
    }
    for (const load of parent.loads) {
      const known = new Map(children.map(([key, childrenOf]) => [key, childrenOf(load)]));
      load.context = load.context.with({ structure, children: known });
    }
  }
  return { tables: [...tables.values()], references };
}

function childIn<Value>(
  byTable: Map<string, Value>,
  { child, partitionedChild = child }: ForeignKey,
): Value | undefined {
  return byTable.get(tableId(child)) ?? byTable.get(tableId(partitionedChild));
}

function contextsOf(table: JoinedTable | undefined): LoadContext[] {
  return table?.loads.map(({ context }) => context) ?? [];
}

/**
 * Returns a lookup of the loads that another load's rows can be related to. If both tables have an origin column, those
 * are the loads of the same origin.
 */
function partnersAmong(contexts: LoadContext[]): (load: JoinedLoad) => LoadContext[] {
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
