import {
  changeFeedOf,
  type Column,
  type ColumnSettings,
  findByName,
  isAggregated,
  itemAt,
  type Mapping,
  type Query,
  type ReadColumn,
  referencesIn,
  soleReference,
  type SourceDescription,
} from '#model';
import type { Connections } from '../connections.js';
import type { Destination } from '../planning/destination.js';
import { project, type Projection } from '../planning/projection.js';
import { describeOn } from './engine.js';
import { keyOf, type Leaf } from '../planning/leaves.js';
import type { TargetOutput } from './outputs.js';
import { refuse } from './scope.js';

/**
 * Presents a transformation's result as a source that the mapping only copies. The key comes from the `leading` leaf.
 */
export function asCopy(
  { mapping, target }: Destination,
  outputs: TargetOutput[],
  columns: Column[],
  leading: Leaf | undefined,
  isJoin: boolean,
): { mapping: Mapping; source: SourceDescription; projection: Projection } {
  const outputOf = (name: string): string | undefined =>
    outputs.find(({ expression, carried }) => {
      const sole = soleReference(expression);
      return !carried && sole?.alias === leading?.alias && sole?.column.toLowerCase() === name.toLowerCase();
    })?.name;
  const allOf = (names: string[]): string[] => {
    const found = names.flatMap((name) => outputOf(name) ?? []);
    return found.length === names.length ? found : [];
  };
  const { constraints = {}, keysMayRepeat } = leading?.description ?? {};
  const primaryKey = leading ? keyOf(leading) : [];
  const aggregated = isAggregated(mapping);
  const groups = outputs.filter(({ aggregate, expression }) => !aggregate && referencesIn(expression).length > 0);
  const source: SourceDescription = {
    identity: '',
    columns: columns.slice(0, outputs.length),
    primaryKey: aggregated ? groups.map(({ name }) => name) : allOf(primaryKey),
    tableVersion: leading?.description?.tableVersion,
    keysMayRepeat: !aggregated && (isJoin || leading?.key !== undefined || keysMayRepeat),
    constraints: Object.fromEntries(Object.entries(constraints).map(([name, names]) => [name, allOf(names)])),
  };
  const { incremental } = mapping;
  const copy: Mapping = {
    ...mapping,
    columns: outputs.map(({ name, settings, carried }): ColumnSettings => ({
      ...(carried ? { mask: settings?.mask } : settings),
      ...{ name, sourceColumn: name, expression: undefined },
    })),
    onlyListedColumns: true,
    incremental: incremental && { ...incremental, column: incremental.column && outputOf(incremental.column) },
    split: undefined,
  };
  const projection = project(copy, source, target, null);
  for (const [index, column] of projection.columns.entries()) {
    const { carried, atTarget, expression } = itemAt(outputs, index);
    const isComputed = !soleReference(expression) && referencesIn(expression).length > 0;
    const parts = expression.map((part) => (typeof part === 'string' ? part : `${part.alias}.${part.column}`));
    Object.assign(column, { carried, atTarget, formula: isComputed ? parts.join('') : undefined });
  }
  projection.key = projection.key.filter(({ carried }) => !carried);
  const keyNames = projection.key.map(({ name }) => name);
  if (changeFeedOf(mapping) && keyNames.toSorted().join() !== source.primaryKey.toSorted().join()) {
    refuse(
      `a delete names only the source's primary key, so "key" must be the columns that hold ${primaryKey.join(', ')}`,
    );
  }
  const circular = projection.key.find(({ atTarget = [] }) =>
    atTarget.some((part) => typeof part === 'object' && 'present' in part),
  );
  if (circular)
    refuse(`column "${circular.name}" uses the target's row, so it cannot be part of the key that finds that row`);
  return { mapping: copy, source, projection };
}

/** Gives each column that the target computes the type that it has there. Fails if the target refuses an expression. */
export async function withTargetTypes(
  columns: ReadColumn[],
  outputs: TargetOutput[],
  { mapping, target, capabilities }: Destination,
  connections: Connections,
): Promise<ReadColumn[]> {
  const known = ({ name, settings }: Pick<TargetOutput, 'name' | 'settings'>): Column | undefined =>
    findByName(name, target.columns ?? []) ??
    (settings?.type === undefined ? undefined : capabilities.declaredAs(name, settings.type));
  const computed = outputs.filter(({ atTarget }) => atTarget);
  if (computed.length === 0) return columns;
  const inWork = outputs.map((output, index) => ({
    ...((!output.carried && known(output)) || capabilities.storedAs(itemAt(columns, index))),
    name: output.name,
  }));
  const present = [
    ...(target.columns ?? []),
    ...inWork.filter(({ name }, index) => !findByName(name, target.columns ?? []) && !outputs[index]?.atTarget),
  ];
  const query: Query = {
    entries: [
      { alias: 'source', join: 'inner', rows: { kind: 'none', columns: inWork } },
      { alias: 'target', join: 'inner', rows: { kind: 'none', columns: present.length > 0 ? present : inWork } },
    ],
    where: [],
    columns: computed.map(({ name, field, atTarget = [] }) => ({
      name,
      field,
      expression: atTarget.map((part) => {
        if (typeof part === 'string') return part;
        if ('column' in part) return { alias: 'source', column: itemAt(outputs, part.column).name };
        const column = findByName(part.present, present)?.name;
        return column === undefined ? (part.inSum ? '0' : 'NULL') : { alias: 'target', column };
      }),
    })),
  };
  const described = (await describeOn(connections, mapping.target.connection, query)).columns;
  return columns.map((column, index) => {
    const output = outputs[index];
    if (!output?.atTarget) return column;
    return {
      ...(known(output) ?? itemAt(described, computed.indexOf(output))),
      name: output.name,
      nullable: true,
      role: 'data',
    };
  });
}
