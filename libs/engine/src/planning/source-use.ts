import {
  commonType,
  type Column,
  incrementalOf,
  type Mapping,
  type RunOptions,
  type SourceSelection,
  type State,
  type StateContent,
  takesRowsAgain,
} from '#model';
import { needsEveryRow } from './hidden-rows.js';

/** The mapping's source, with what it may need to know of a run from this state into a table with these columns. */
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
    idempotent: takesRowsAgain(mapping),
    memory: state.memory,
    textColumns: textColumnsOf(mapping, targetColumns ?? [], otherSql),
    audit: fileAudit ? { name: `${auditPrefix}file_name`, record: `${auditPrefix}file_record` } : undefined,
    skipBadFiles,
    normalizeDateTime,
    setsAside: mapping.rejects !== undefined,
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

function textColumnsOf(
  { columns = [], source, incremental }: Mapping,
  targetColumns: Column[],
  otherSql: (string | undefined)[],
): string[] {
  const texts = [
    ...targetColumns.filter(({ type }) => type.kind === 'text'),
    // A masked value must not show up in a warning about its type.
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
      // SQL that compares or computes with it needs its type.
      .filter((name) => !mentioned.includes(` ${wordsOf(name)} `))
  );
}

function wordsOf(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^\p{L}\d_]+/gu, ' ')
    .trim();
}
