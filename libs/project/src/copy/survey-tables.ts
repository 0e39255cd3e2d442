import pLimit from 'p-limit';
import { type Connections, DEFAULT_TABLES_AT_ONCE } from '#engine';
import { listsBy, type Mapping, MillraceError, type SourceDescription, type TargetInspection } from '#model';

/** What both ends say of one table before a copy begins. */
export interface SurveyedTable {
  mapping: Mapping;
  source: SourceDescription;
  target: TargetInspection;
  /** The source's own estimate, if it keeps one. */
  estimatedRows?: number;
}

const MOST_CAUSES = 20;

/** Describes every table at both ends, and changes nothing. */
export async function surveyTables(
  mappings: Mapping[],
  sourceName: string,
  connections: Connections,
): Promise<SurveyedTable[]> {
  const names = mappings.map(({ source: { schema, table = '' } }) => ({ schema, name: table }));
  const estimates = await connections.withSource(sourceName, async (source) => source.estimateRows?.(names));
  return forEveryTable(mappings, async (mapping, index) => ({
    mapping,
    source: await describeTable(mapping, connections),
    target: await connections.inspectTarget(mapping),
    estimatedRows: estimates?.[index],
  }));
}

async function describeTable({ source: selection }: Mapping, connections: Connections): Promise<SourceDescription> {
  // Reading a file to learn that it has no key would double the time of its copy.
  if (connections.isFolder(selection.connection)) return { identity: '', columns: [], primaryKey: [], constraints: {} };
  return connections.withSource(selection.connection, async (source) => {
    const description = await source.describe({ ...selection, needsEveryRow: true });
    if (!description.unreadable?.length) return description;
    throw new MillraceError(
      'permission_denied',
      `permission denied for the columns ${description.unreadable.join(', ')}`,
    );
  });
}

/** Does something for a few tables at once. If any fail, it throws one error with a line for each cause. */
export async function forEveryTable<T>(
  mappings: Mapping[],
  action: (mapping: Mapping, index: number) => Promise<T>,
): Promise<T[]> {
  const failures: { name: string; error: MillraceError }[] = [];
  const results = await pLimit(DEFAULT_TABLES_AT_ONCE).map(mappings, async (mapping, index) => {
    try {
      return failures.some(({ error }) => error.unreachable) ? [] : [await action(mapping, index)];
    } catch (error) {
      failures.push({ name: mapping.name, error: MillraceError.from(error) });
      return [];
    }
  });
  const [first] = failures;
  if (!first) return results.flat();
  const lines = [...listsBy(failures, ({ error }) => error.message)].map(
    ([message, [one, ...others]]) => `${one?.name}${others.length > 0 ? ` and ${others.length} more` : ''}: ${message}`,
  );
  const rest = lines.length > MOST_CAUSES ? [`and ${lines.length - MOST_CAUSES} more`] : [];
  throw new MillraceError(first.error.code, [...lines.slice(0, MOST_CAUSES), ...rest].join('\n'));
}
