import { checkPart, checkSource, type Connections, expandMapping } from '#engine';
import {
  type ColumnSettings,
  type ConfigPath,
  type ConfigProblem,
  entriesOf,
  type ErrorCode,
  itemAt,
  mentionsName,
  MillraceError,
  type WrittenInput,
  type WrittenMapping,
} from '#model';

/** The errors that a change of the mapping can mend. */
const MISTAKES: ErrorCode[] = ['invalid_config', 'not_found', 'database_error', 'bad_value', 'permission_denied'];
const MOST_PARTS_CHECKED = 20;

const OF_CONNECTION = /(?:reading from|loading into) connection ".*?": /g;
const OF_SETTING = /^((?:source|steps|computed|targets?|templates|columns|key)(?:\.\w+|\[\d+\])*): (.*)$/s;
/** How the planner begins its messages about the columns that these settings name. */
const NAMING_COLUMNS: [RegExp, ConfigPath][] = [
  [/^key column |needs "key"/, ['key']],
  [/^incremental /, ['incremental']],
  [/^split /, ['split']],
];

/** Finds the first mistake that the databases see in a mapping. It fails if one of them cannot be asked. */
export async function findMistake(
  written: WrittenMapping,
  connections: Connections,
): Promise<ConfigProblem | undefined> {
  const mistakeOf = async (check: () => Promise<void>): Promise<ConfigProblem | undefined> => {
    try {
      await check();
      return undefined;
    } catch (error) {
      const { code, message } = MillraceError.from(error);
      if (!MISTAKES.includes(code)) throw error;
      return locateProblem(message, written);
    }
  };
  const inPart = (path: ConfigPath): Promise<ConfigProblem | undefined> =>
    mistakeOf(() => checkPart(written, path.join('.'), connections));
  const found = await mistakeOf(async () => {
    const mapping = itemAt(await expandMapping(written, connections), 0);
    await checkSource(mapping, await connections.inspectTarget(mapping), connections);
  });

  // A source is described together with its filter, so only a second try without that tells which is at fault.
  const sources = written.source.from ? entriesOf(written) : [{ entry: written.source, path: ['source'] }];
  const source = sources.find(({ path }) => path.join() === found?.path.join());
  if (found && source) {
    const filter = [...source.path, 'filter'];
    const isInFilter = source.entry.filter !== undefined && !(await inPart(source.path)) && (await inPart(filter));
    return isInFilter ? { ...found, path: filter } : found;
  }
  // The check of a computed field includes the joins and the filter before it, so their mistakes must not get that far.
  if (found && ['condition', 'filter'].includes(String(found.path.at(-1)))) return found;
  // A field is checked only as a part of the column that uses it, which then gets the blame, and else not at all.
  for (const path of suspectFields(written, found !== undefined).slice(0, MOST_PARTS_CHECKED)) {
    const own = await inPart(path);
    if (own) return { path, message: own.message };
  }
  return found;
}

function suspectFields(written: WrittenInput, usedToo: boolean): ConfigPath[] {
  const owners = [
    ...(written.steps ?? []).map((step, index) => ({ ...step, at: ['steps', index] })),
    { ...written, at: [] },
  ];
  return owners.flatMap(({ computed = [], columns = [], at }) => {
    const sql = columns.map(({ name, sourceColumn = name, expression = sourceColumn }) => expression).join(' ');
    return computed.flatMap(({ name }, index) =>
      usedToo || !mentionsName(sql, name) ? [[...at, 'computed', index]] : [],
    );
  });
}

/** Returns a message of the planner without the names of the connection and the setting that it begins with. */
export function withoutPlace(text: string): string {
  return text.replace(OF_CONNECTION, '').replace(OF_SETTING, '$2');
}

/** Finds the setting that a message of the planner is about. Where the message names none, that is the source. */
function locateProblem(text: string, mapping: WrittenInput): ConfigProblem {
  const message = text.replace(OF_CONNECTION, '');
  const [, setting, rest = message] = OF_SETTING.exec(message) ?? [];
  const path = (setting?.match(/\w+/g) ?? []).map((step) => (/^\d+$/.test(step) ? Number(step) : step));
  const lists: [ConfigPath, ColumnSettings[] | undefined][] =
    path[0] === 'steps' && path[2] === 'columns'
      ? [[path, mapping.steps?.[Number(path[1])]?.columns]]
      : (mapping.targets ?? []).map(({ columns }, index) => [['targets', index, 'columns'], columns]);
  if (setting === undefined) lists.push([['columns'], mapping.columns]);
  for (const [list, columns = []] of lists) {
    for (const [index, { name, sourceColumn = name }] of columns.entries()) {
      const start = [`column "${name}": `, `"${name}": expression: `, `"${name}": `].find((one) =>
        rest.startsWith(one),
      );
      const isAboutIt = start !== undefined || [name, sourceColumn].some((one) => rest.startsWith(`column "${one}" `));
      if (isAboutIt && (setting === undefined || list === path))
        return { path: [...list, index], message: rest.slice(start?.length) };
    }
  }
  if (setting !== undefined) return { path, message: rest };
  return { path: NAMING_COLUMNS.find(([pattern]) => pattern.test(message))?.[1] ?? ['source'], message };
}
