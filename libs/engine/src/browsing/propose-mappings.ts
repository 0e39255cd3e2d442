import {
  asResourceName,
  type ConfigProblem,
  type Connection,
  type ConnectorRegistry,
  type GenerateRequest,
  type ListedTable,
  listsBy,
  type Mapping,
  MillraceError,
  parseTableName,
  type Proposal,
  runnable,
  showTableName,
  tablesMatching,
  withOwnRows,
  withTargetTable,
  type WrittenMapping,
} from '#model';
import { whyUnusable } from '../check-mapping.js';
import type { Connections } from '../connections.js';
import { TargetTables } from '../target-tables.js';
import { listTables } from './browse.js';
import { proposeForFiles, proposeLoad } from './propose-load.js';

/** What is wrong with the request, found without connecting. */
export function checkGenerateRequest(
  request: GenerateRequest,
  connections: Record<string, Connection>,
  registry: ConnectorRegistry,
): ConfigProblem[] {
  const problems = (['source', 'target'] as const).flatMap((role) => {
    const message = whyUnusable(request[role], role, connections, registry);
    return message ? [{ path: [role], message }] : [];
  });
  const ontoItself = request.source === request.target && request.targetSchema === undefined;
  return ontoItself
    ? [...problems, { path: ['target'], message: 'is also the source, so it needs a target schema' }]
    : problems;
}

/**
 * Proposes a mapping for each table. An unreadable table is left out with a warning, and no target of `existing` is
 * reused.
 */
export async function proposeMappings(
  request: GenerateRequest,
  connections: Connections,
  existing: WrittenMapping[] = [],
): Promise<Proposal> {
  const proposal: Proposal = { mappings: [], warnings: [] };
  const named = new Map<string, Mapping>(existing.map((mapping) => [mapping.name, runnable(mapping)]));
  const targets = new TargetTables(existing, connections);
  const tables = await chosenTables(request, connections);
  for (const table of tables) {
    try {
      if (table.name.includes('*')) throw new MillraceError('invalid_config', 'its name would be taken for a wildcard');
      const mapping = withOwnRows(await firstFree(request, table, named, targets), table, tables);
      // Each table gets its own session, since describing a table locks it until the session ends.
      const source = await connections.withSource(request.source, (session) => session.describe(mapping.source));
      const proposed = { ...mapping, ...(proposeForFiles(table.name, source.files ?? []) ?? proposeLoad(source)) };
      proposal.mappings.push(proposed);
      named.set(proposed.name, proposed);
      targets.add(proposed);
    } catch (thrown) {
      const { remedy, message } = MillraceError.from(thrown);
      if (remedy !== 'stop') throw thrown;
      proposal.warnings.push(`${showTableName(table)} is left out: ${message}`);
    }
  }
  return proposal;
}

async function chosenTables(request: GenerateRequest, connections: Connections): Promise<ListedTable[]> {
  const { source, schemas = [undefined], tables: patterns = ['*'], views = true } = request;
  const listed: ListedTable[] = [];
  for (const schema of new Set(schemas)) listed.push(...(await listTables(source, connections, schema)));
  const candidates = listed.filter(({ kind }) => views || kind === 'table');
  const byFullName = listsBy(candidates, showTableName);
  const chosen = patterns.flatMap((pattern) => {
    // A name with its schema means that table, and not also one in another schema whose name has the dot.
    const found = (!pattern.includes('*') && byFullName.get(pattern)) || tablesMatching(pattern, candidates);
    if (found.length > 0) return found;
    throw new MillraceError('not_found', `connection "${source}" has no table that matches "${pattern}"`);
  });
  return [...new Set(chosen)];
}

/** Numbers the mapping and its target table if a mapping of another source has either name. */
async function firstFree(
  request: GenerateRequest,
  table: ListedTable,
  named: Map<string, Mapping>,
  targets: TargetTables,
): Promise<Mapping> {
  const { schema, name, inDefaultSchema } = table;
  const ownSchema = inDefaultSchema ? undefined : schema;
  // On MySQL the default schema is part of the connection, which may differ where the file is used.
  const sourceSchema = name.includes('.') ? schema : ownSchema;
  const isOfTable = ({ source }: Mapping): boolean => {
    const read = schema === undefined ? { name: source.table } : parseTableName(source.table ?? '', source.schema);
    const inSchema = 'schema' in read && read.schema !== undefined ? read.schema === schema : inDefaultSchema;
    return source.connection === request.source && read.name === name && inSchema;
  };
  for (let number = 1; ; number++) {
    const suffix = number === 1 ? '' : `_${number}`;
    const mapping = {
      name: asResourceName(showTableName({ schema: ownSchema, name })).slice(0, 190) + suffix,
      source: { connection: request.source, ...(sourceSchema !== undefined && { schema: sourceSchema }), table: name },
      target: withTargetTable(
        { connection: request.target },
        { schema: request.targetSchema ?? ownSchema, name: name + suffix },
      ),
    };
    const namesake = named.get(mapping.name);
    if (namesake && !isOfTable(namesake)) continue;
    const sharing = await targets.sharing(mapping, () => true);
    const same = sharing.find(isOfTable);
    if (same) throw new MillraceError('invalid_config', `mapping "${same.name}" already loads it`);
    if (sharing.length === 0) return mapping;
  }
}
