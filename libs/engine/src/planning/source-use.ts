import {
  commonType,
  type Column,
  incrementalOf,
  type Mapping,
  type RunOptions,
  type SourceSelection,
  type SourceUse,
  type State,
  type StateContent,
  toleratesRepeatedRows,
} from '#model';
import { needsEveryRow } from './hidden-rows.js';

const VALUE_KINDS: Partial<Record<Column['type']['kind'], 'number' | 'date' | 'boolean'>> = {
  integer: 'number',
  decimal: 'number',
  float: 'number',
  date: 'date',
  timestamp: 'date',
  timestamptz: 'date',
  boolean: 'boolean',
};

/** Builds the selection of the mapping's source, with what the source may need to know about this run. */
export function selectionFor(
  mapping: Mapping,
  targetColumns: Column[] | null,
  state: StateContent & Pick<State, 'reloadsUpTo'>,
  options: RunOptions = {},
  otherSql: (string | undefined)[] = [],
): SourceSelection {
  const { fileAudit, auditPrefix = 'si_', skipBadFiles = false, normalizeDateTime = false } = mapping.options ?? {};
  const use: SourceSelection['use'] = {
    incremental: incrementalOf(mapping),
    from: state.position,
    reloadsUpTo: state.reloadsUpTo,
    span: options.range,
    idempotent: toleratesRepeatedRows(mapping),
    memory: state.memory ?? mapping.sourceMemory,
    namedColumns: namedColumnsOf(mapping),
    textColumns: textColumnsOf(mapping, targetColumns ?? [], otherSql),
    typedColumns: typedColumnsOf(mapping, targetColumns ?? []),
    audit: fileAudit ? { name: `${auditPrefix}file_name`, record: `${auditPrefix}file_record` } : undefined,
    skipBadFiles,
    normalizeDateTime,
    setsAside: mapping.rejects !== undefined,
    maxRejects: mapping.rejects?.max,
  };
  const { connection, schema, table, query, filter, limit, offset, file, ownRowsOnly, visibleRowsOnly } =
    mapping.source;
  return {
    connection,
    schema,
    table,
    query,
    filter,
    limit,
    offset,
    file,
    ownRowsOnly,
    visibleRowsOnly,
    use,
    needsEveryRow: needsEveryRow(mapping, options),
  };
}

function namedColumnsOf({ columns = [], incremental, key }: Mapping): string[] {
  const listed = columns.flatMap(({ name, sourceColumn = name, expression }) => (expression ? [] : sourceColumn));
  const others = (Array.isArray(key) ? key : []).filter((name) => !columns.some((column) => column.name === name));
  return [...new Set([...listed, ...others, ...(incremental?.column ? [incremental.column] : [])])];
}

function textColumnsOf(
  { columns = [], source, incremental }: Mapping,
  targetColumns: Column[],
  otherSql: (string | undefined)[],
): string[] {
  const texts = [
    ...targetColumns.filter(({ type }) => type.kind === 'text'),
    // A masked column is read as text, so that its values cannot show up in a warning about its type.
    ...columns.filter(
      ({ type, mask }) =>
        (type !== undefined && commonType(type)?.kind === 'text') || (mask && mask.method !== 'nullify'),
    ),
  ];
  const sql = [
    ...otherSql,
    source.filter,
    incremental?.column,
    incremental?.expression,
    ...columns.map(({ expression }) => expression),
  ];
  const mentioned = ` ${wordsOf(sql.join(' '))} `;
  return (
    texts
      .map(
        ({ name }) => columns.find((column) => column.name.toLowerCase() === name.toLowerCase())?.sourceColumn ?? name,
      )
      // A column that SQL compares or computes with keeps its type.
      .filter((name) => !mentioned.includes(` ${wordsOf(name)} `))
  );
}

function typedColumnsOf({ columns = [] }: Mapping, targetColumns: Column[]): SourceUse['typedColumns'] {
  return targetColumns.flatMap(({ name, type }) => {
    const own = columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
    const kind = VALUE_KINDS[type.kind];
    return kind && own?.expression === undefined ? [{ name: own?.sourceColumn ?? name, kind }] : [];
  });
}

function wordsOf(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^\p{L}\d_]+/gu, ' ')
    .trim();
}
