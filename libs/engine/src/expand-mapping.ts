import {
  isWildcard,
  type Mapping,
  mappingsOfTables,
  MillraceError,
  parseTableName,
  runnable,
  suggestion,
  tablesMatching,
  withFileTarget,
  type WrittenMapping,
} from '#model';
import { listTables } from './browsing/browse.js';
import type { Connections } from './connections.js';

/**
 * The mappings to run for one as it was written: itself, or one for each table that its wildcard matches now.
 * A `name` other than its own picks one of those.
 */
export async function expandMapping(
  written: WrittenMapping,
  connections: Connections,
  name = written.name,
): Promise<Mapping[]> {
  const mapping = runnable(written);
  const { connection, table = '', schema: givenSchema } = mapping.source;
  const isFolder = connections.isFolder(connection);
  if (!isWildcard(mapping)) return [isFolder ? withFileTarget(mapping) : mapping];
  const { schema, name: pattern } = isFolder ? { name: table } : parseTableName(table, givenSchema);
  const candidates = (await listTables(connection, connections, schema, mapping.source.file)).filter(
    ({ kind, inDefaultSchema }) => kind === 'table' && (schema !== undefined || inDefaultSchema),
  );
  const mappings = mappingsOfTables(mapping, tablesMatching(pattern, candidates));
  if (name === mapping.name) return mappings;
  const found = mappings.find((concrete) => concrete.name === name);
  if (found) return [found];
  const names = mappings.map((concrete) => concrete.name);
  throw new MillraceError('invalid_config', `there is no mapping "${name}" among its tables${suggestion(name, names)}`);
}

/** The names under which a mapping that answers to `name` may have been written, longest first. */
export function writtenNamesOf(name: string): string[] {
  const parts = name.split('.');
  return parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join('.'));
}

/** The mapping with this name, or else the wildcard that may have a table of this name. */
export function findWritten(name: string, mappings: WrittenMapping[]): WrittenMapping | undefined {
  return writtenNamesOf(name)
    .flatMap((written) => mappings.filter((mapping) => mapping.name === written))
    .find((mapping) => mapping.name === name || isWildcard(mapping));
}
