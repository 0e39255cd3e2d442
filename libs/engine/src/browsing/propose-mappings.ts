import {
  asResourceName,
  type ConfigProblem,
  type Connection,
  type ConnectorRegistry,
  type GenerateRequest,
  type ListedTable,
  type Mapping,
  MillraceError,
  type Proposal,
  showTableName,
  type SourceDescription,
  tablesMatching,
  targetKeyOf,
  withOwnRows,
  withTargetTable,
} from '#model';
import { whyUnusable } from '../check-mapping.js';
import type { Connections } from '../connections.js';
import { listTables } from './browse.js';
import { proposeLoad } from './propose-load.js';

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

/** A table that cannot be read is left out, with a warning. */
export async function proposeMappings(request: GenerateRequest, connections: Connections): Promise<Proposal> {
  const proposal: Proposal = { mappings: [], warnings: [] };
  const taken = new Set<string>();
  const tables = await chosenTables(request, connections);
  for (const table of tables) {
    const mapping = withOwnRows(firstFree(request, table, taken), table, tables);
    try {
      if (table.name.includes('*')) throw new MillraceError('invalid_config', 'its name would be taken for a wildcard');
      // A session for each, since describing a table locks it until the session ends.
      const source = await connections.withSource(request.source, (session) => session.describe(mapping.source));
      const proposed = { ...mapping, ...proposeLoad(source) };
      proposal.mappings.push(proposed);
      proposal.warnings.push(...doubtsOf(proposed, source));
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
  const chosen = patterns.flatMap((pattern) => {
    const found = tablesMatching(pattern, candidates);
    if (found.length > 0) return found;
    throw new MillraceError('not_found', `connection "${source}" has no table that matches "${pattern}"`);
  });
  return [...new Set(chosen)];
}

/** Numbers the mapping and its target table if an earlier one has either name. */
function firstFree(request: GenerateRequest, table: ListedTable, taken: Set<string>): Mapping {
  const { schema, name, inDefaultSchema } = table;
  const ownSchema = inDefaultSchema ? undefined : schema;
  // On MySQL the default schema is part of the connection, which may differ where the file is used.
  const sourceSchema = name.includes('.') ? schema : ownSchema;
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
    const claims = [mapping.name, targetKeyOf(mapping)];
    if (claims.some((claim) => taken.has(claim))) continue;
    for (const claim of claims) taken.add(claim);
    return mapping;
  }
}

function doubtsOf({ name, incremental }: Mapping, { columns }: SourceDescription): string[] {
  const cursor = columns.find((column) => column.name === incremental?.column);
  return cursor?.nullable
    ? [`${name}: the cursor ${cursor.name} may be NULL, and only the first run loads such rows`]
    : [];
}
