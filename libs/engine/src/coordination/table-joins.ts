import { itemAt, type Mapping, type TableName, type TargetInspection } from '#model';

/** The ids of the tables that a mapping reads and loads, and of those that their foreign keys refer to. */
export interface TableJoins {
  own: string[];
  joined: string[];
}

export function tableJoinsOf(
  { source: { connection, schema, table } }: Mapping,
  joinedSourceTables: TableName[],
  destinations: Mapping[],
  targets: Pick<TargetInspection, 'table' | 'joinedTo'>[],
): TableJoins {
  const keyOf = (side: string, { schema, name }: TableName): string => JSON.stringify([side, schema, name]);
  const own = table === undefined ? [] : [keyOf(`from ${connection}`, { schema, name: table })];
  const joined = joinedSourceTables.map((other) => keyOf(`from ${connection}`, other));
  for (const [index, target] of targets.entries()) {
    const side = `into ${itemAt(destinations, index).target.connection}`;
    own.push(keyOf(side, target.table));
    joined.push(...(target.joinedTo ?? []).map((other) => keyOf(side, other)));
  }
  return { own, joined };
}

/** Returns the keys for `connectedSets`. Two tables that only refer to a third, which no item loads, are not joined. */
export function joinKeysOf<Item>(joins: Map<Item, TableJoins>): (item: Item) => string[] {
  const loaded = new Set([...joins.values()].flatMap(({ own }) => own));
  return (item) => {
    const { own = [], joined = [] } = joins.get(item) ?? {};
    return [...own, ...joined.filter((table) => loaded.has(table))];
  };
}
