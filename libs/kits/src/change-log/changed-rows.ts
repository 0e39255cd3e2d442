import { addedColumn, type Column, itemAt, type ReadColumn } from '#model';
import type { Dialect } from '#sql';
import type { RowQuery } from '../database/sql-source.js';
import type { ChangeLog, CapturedTable, KeyBatch, KeyList } from './change-log.js';

export interface TableRead {
  /** The captured table. The key keeps this name because stored plans contain it. */
  followed: CapturedTable;
  /** All columns of the table, whether or not they are read. */
  tableColumns: Column[];
  /** Whether the read has a filter, in which case any change may take a row out of it. */
  filtered: boolean;
  expressions: string[];
  /** The query's `FROM … WHERE …` clauses. */
  from: string;
}

/**
 * The columns that a read of changes adds. A key that is in several batches is read several times.
 * The batch number acts as the cursor that picks one row, and it ranks rows above deletes.
 */
export const CHANGE_COLUMNS: ReadColumn[] = [
  { ...addedColumn('_millrace_batch', { kind: 'integer', bits: 32 }), role: 'cursor' },
  { ...addedColumn('_millrace_change', { kind: 'text', length: 1 }), role: 'change' },
];

const NUMBER = 'millrace_number';

/**
 * The queries for one batch: the table's current rows for the keys, then a delete for each key that
 * has no row within the filter.
 */
export function rowsOfKeys(
  dialect: Dialect,
  log: Pick<ChangeLog, 'keyQuery' | 'keyCondition'>,
  { followed: captured, tableColumns, filtered, expressions, from }: TableRead,
  { keys, vacated, numbered }: KeyBatch,
  batch: number,
): RowQuery[] {
  const { key, table } = captured;
  const names = keyNames(key);
  const keyQuery = (list: KeyList): string =>
    numbered
      ? log.keyQuery({ ...captured, key: [...key, dialect.declaredAs(NUMBER, 'integer')] }, list, [...names, NUMBER])
      : log.keyQuery(captured, list, names);
  const [listed, doubtful] = [keys, filtered && !numbered ? keys : vacated].map(keyQuery);
  const same = key.flatMap((column, index) => {
    const [stored, logged] = [dialect.identifier(column.name), itemAt(names, index)];
    // Under a collation that ignores case, a change from ab to AB must still delete ab.
    return [
      ...new Set([`${stored} = ${logged}`, `${dialect.exact(stored, column)} = ${dialect.exact(logged, column)}`]),
    ];
  });
  const values = keyAsRow(dialect, tableColumns, key, names);
  const gone = `SELECT ${[...values, ...(numbered ? [NUMBER] : [])].join(', ')} FROM (${doubtful}) touched WHERE NOT EXISTS (SELECT 1 ${from} AND ${same.join(' AND ')})`;
  const stored = `(${dialect.identifiers(key.map(({ name }) => name))})`;
  const joined = `FROM (${listed}) millrace_changed CROSS JOIN ${from.slice('FROM '.length)} AND ${stored} = (${names.join(', ')})`;
  const present = numbered
    ? presentRows(expressions, joined, NUMBER)
    : presentRows(
        expressions,
        `${from} AND ${log.keyCondition?.(captured, keys) ?? `${stored} IN (${listed})`}`,
        batch,
      );
  // Without a filter, only a key that a row has given up can be a delete.
  if (!filtered && vacated === '[]' && keys !== '[]') return [present];
  return [
    present,
    // The subquery has the table's name, so that expressions which refer to the table work on it
    // too.
    {
      expressions: [...expressions, `-${numbered ? NUMBER : batch}`, "'D'"],
      from: `FROM (${gone}) ${dialect.identifier(table.name)}`,
    },
  ];
}

/** Returns `FROM … WHERE …` for a stand-in of the table, which has a row for each key and NULL in its other columns. */
export function tableOfKeys(
  dialect: Dialect,
  log: Pick<ChangeLog, 'keyQuery'>,
  captured: CapturedTable,
  tableColumns: Column[],
  keys: KeyList,
): string {
  const names = keyNames(captured.key);
  const rows = `SELECT ${keyAsRow(dialect, tableColumns, captured.key, names).join(', ')} FROM (${log.keyQuery(captured, keys, names)}) touched`;
  return `FROM (${rows}) ${dialect.identifier(captured.table.name)} WHERE 1 = 1`;
}

function keyNames(key: Column[]): string[] {
  return key.map((_, index) => `millrace_key_${index + 1}`);
}

function keyAsRow(dialect: Dialect, tableColumns: Column[], key: Column[], names: string[]): string[] {
  return tableColumns.map((column) => {
    const value = names[key.findIndex(({ name }) => name === column.name)] ?? dialect.cast('NULL', column);
    return `${value} AS ${dialect.identifier(column.name)}`;
  });
}

export function presentRows(expressions: string[], from: string, batch: number | string): RowQuery {
  return { expressions: [...expressions, `${batch}`, "'U'"], from };
}

/** The marker row which tells the target that this read contains every row of the table. */
export function wholeTableMarker(expressions: string[]): RowQuery {
  return { expressions: [...expressions.map(() => 'NULL'), 'NULL', "'T'"], from: 'FROM (SELECT 1) one' };
}
