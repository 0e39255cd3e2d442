import { type Column, findByName } from '#model';
import type { Dialect } from '../dialect.js';
import { sqlReader } from './sql-reader.js';

/** Whether the name between these two pieces of SQL is itself an operand of a comparison. */
export function isCompared(before: string, after: string): boolean {
  return /([=<>]|\bBETWEEN)$/i.test(before.trimEnd()) || /^\s*([=<>]|[!^]=|(NOT\s+)?(IN|BETWEEN)\b)/i.test(after);
}

/** Rewrites a user's condition on a table with these columns, so that the database can make its comparisons. */
export function withComparableColumns(dialect: Dialect, sql: string, columns: Column[]): string {
  return sqlReader(dialect)
    .namesIn(sql)
    .reduceRight((text, { start, end, name, nested }) => {
      const column = nested ? undefined : findByName(name, columns);
      if (!column || !isCompared(sql.slice(0, start), sql.slice(end))) return text;
      return text.slice(0, start) + dialect.asOperand(sql.slice(start, end), column) + text.slice(end);
    }, sql);
}
