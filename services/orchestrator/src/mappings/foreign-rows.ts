import pLimit from 'p-limit';
import { type Connections, DEFAULT_TABLES_AT_ONCE } from '#engine';
import {
  type Connection,
  connectorOf,
  destinationsOf,
  itemAt,
  listsBy,
  loadTypeOf,
  type Mapping,
  rulesOf,
  showTableName,
  type TargetInspection,
} from '#model';
import { forEveryTable } from '#project/copy';
import type { ConnectionOpener } from '../connections/connection-opener.js';

const TABLES_IN_SESSION = 100;

/** Lists the tables from which a run of these mappings would remove rows that they did not load. */
export async function findForeignRows(
  mappings: Mapping[],
  configs: Record<string, Connection>,
  opener: ConnectionOpener,
  signal: AbortSignal,
): Promise<{ mapping: string; table: string }[]> {
  const connections = opener.open(configs, signal);
  const canShare = (name: string): boolean => connectorOf(opener.connectors, configs[name])?.sharesSessions === true;
  const removing = mappings.flatMap((mapping) => destinationsOf(mapping)).filter(removesOtherRows);
  const groups = [...listsBy(removing, ({ target }) => target.connection).values()].flatMap((alike) =>
    Array.from({ length: Math.ceil(alike.length / TABLES_IN_SESSION) }, (_, index) =>
      alike.slice(index * TABLES_IN_SESSION, (index + 1) * TABLES_IN_SESSION),
    ),
  );
  const inspections = await pLimit(DEFAULT_TABLES_AT_ONCE)
    .map(groups, (group) => inspectTogether(group, connections, canShare))
    .then((found) => found.flat())
    // A shared session fails as a whole, even on a short wait for a lock. Inspecting each table names the one at fault.
    .catch(() => forEveryTable(groups.flat(), (mapping) => connections.inspectTarget(mapping)));
  return groups.flat().flatMap((mapping, index) => {
    const target = itemAt(inspections, index);
    return hasForeignRows(mapping, target) ? { mapping: mapping.name, table: showTableName(target.table) } : [];
  });
}

/** Inspects tables of one connection in one session. A session that can be shared asks each question for all at once. */
function inspectTogether(
  mappings: Mapping[],
  connections: Connections,
  canShare: (connection: string) => boolean,
): Promise<TargetInspection[]> {
  const { connection } = itemAt(mappings, 0).target;
  const isShared = mappings.length > 1 && canShare(connection);
  return connections.withTarget(
    connection,
    async (target) => {
      if (isShared && target.share) {
        return target.share(async () => {
          const inspecting = mappings.map((mapping) => connections.inspectIn(target, mapping));
          // None may still be using the session when it is closed.
          await Promise.allSettled(inspecting);
          return Promise.all(inspecting);
        });
      }
      const inspections: TargetInspection[] = [];
      for (const mapping of mappings) inspections.push(await connections.inspectIn(target, mapping));
      return inspections;
    },
    'read',
  );
}

/** Whether a first run removes the rows that its source lacks. Two settings keep a run from those of others. */
function removesOtherRows(mapping: Mapping): boolean {
  if (mapping.options?.ownTablesOnly || mapping.target.originColumn) return false;
  const { ifAbsent, ifDeleted } = rulesOf(mapping);
  return loadTypeOf(mapping).replaces ?? (ifDeleted ?? ifAbsent) === 'delete';
}

function hasForeignRows({ name }: Mapping, { columns, isEmpty, isUntracked, states }: TargetInspection): boolean {
  if (isUntracked) return true;
  const state = states.find(({ mapping }) => mapping === name);
  return columns !== null && !isEmpty && (state?.onlyAdded ?? !state?.columns);
}
