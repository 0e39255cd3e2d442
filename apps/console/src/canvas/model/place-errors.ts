import type { FieldError } from '../../api/types';
import type { Path } from '../../forms/paths';
import { isWithin, type Outline } from '../../mappings/model/outline';
import { type Graph, keyOf, type Port } from './graph';

export interface PlacedError extends Port {
  message: string;
}

/** The settings that belong to a node although they are not below its path. */
const OF_THE_SOURCE = ['source', 'incremental', 'split', 'extractors', 'transformOn'];
const OF_THE_TARGET = [
  'columns',
  'onlyListedColumns',
  'key',
  'load',
  'scd',
  'targets',
  'types',
  'rejects',
  'templates',
];

/** Gives each error to the node or column whose settings hold it. An error in a schedule, say, belongs to none. */
export function placeErrors(outline: Outline, { nodes }: Graph, errors: FieldError[]): PlacedError[] {
  const claims = nodes.flatMap(({ id, kind, sqlPath, rows }): [Path, Port][] => [
    ...[id, ...(sqlPath ? [sqlPath] : [])].map((path): [Path, Port] => [path, { node: id }]),
    ...rows.flatMap(({ name, path }): [Path, Port][] => (path ? [[path, { node: id, column: name }]] : [])),
    ...(kind === 'source' && id.startsWith('source') ? OF_THE_SOURCE : kind === 'target' ? OF_THE_TARGET : []).map(
      (path): [Path, Port] => [path, { node: id }],
    ),
  ]);
  const unjoined = outline.relations
    .flatMap(({ entries }) => entries.slice(1))
    .filter(({ fields }) => fields.condition === undefined)
    .map(({ path }) => ({ path: `${path}.join`, message: 'it has no condition yet' }));
  const ofTables = [...outline.relations.flatMap(({ entries }) => entries), ...outline.outputs].flatMap(
    ({ path, facts }) => (facts?.error ? { path, message: facts.error } : []),
  );
  const ofServer = errors
    .map(({ path, message }) => ({ path: path.replace(/\[(\d+)\]/g, '.$1'), message }))
    .filter(
      ({ path, message }) => !message.startsWith('needs "condition"') && !ofTables.some((one) => one.path === path),
    );
  const placed = [...unjoined, ...ofTables, ...ofServer].flatMap(({ path, message }) => {
    const holders = claims.filter(([claimed]) => isWithin(path, claimed));
    const [claimed, port] = holders.toSorted(([a], [b]) => b.length - a.length)[0] ?? [];
    if (claimed === undefined || !port) return [];
    // The message goes on from the name of its setting, unless that setting is the node itself or its SQL.
    const isItself = /^(source|target|.*\.(\d+|filter|condition|expression|join))$/.test(path);
    return { ...port, message: isItself ? message : `${path.split('.').at(-1)}: ${message}` };
  });
  return [...new Map(placed.map((error) => [`${keyOf(error)} ${error.message}`, error])).values()];
}
