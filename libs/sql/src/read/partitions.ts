import type { Column } from '#model';
import type { Dialect } from '../dialect.js';

/** One partition of a read. Every row, whatever its value, meets the `slice` of exactly one partition of that read. */
export interface SqlPartition {
  label: string;
  slice: string;
}

export const WHOLE: SqlPartition = { label: 'all rows', slice: '1 = 1' };

export function moduloPartitions(dialect: Dialect, value: string, name: string, count: number): SqlPartition[] {
  const remainder = dialect.modulo(value, count);
  return Array.from({ length: count }, (_, k) => ({
    label: `${name} mod ${count} = ${k}`,
    // The first partition takes every row that the others do not, including NULL and NaN.
    slice: k === 0 ? `CASE WHEN ${remainder} BETWEEN 1 AND ${count - 1} THEN 1 ELSE 0 END = 0` : `${remainder} = ${k}`,
  }));
}

/** `cuts` ascend. The first partition also takes NULL; the first and the last are open-ended. */
export function rangePartitions(dialect: Dialect, value: string, column: Column, cuts: string[]): SqlPartition[] {
  const { name } = column;
  if (cuts.length === 0) return [WHOLE];
  return [undefined, ...cuts].map((from, index) => {
    const to = cuts[index];
    const below = to === undefined ? [] : [`${value} < ${dialect.boundLiteral(to, column)}`];
    if (from === undefined) return { label: `${name} < ${to}`, slice: `(${below.join()} OR ${value} IS NULL)` };
    return {
      label: to === undefined ? `${name} >= ${from}` : `${from} <= ${name} < ${to}`,
      slice: [`${value} >= ${dialect.boundLiteral(from, column)}`, ...below].join(' AND '),
    };
  });
}

/** Returns a query for the boundaries between `count` bins of equal row count, as text and in order. */
export function rangeCutsQuery(dialect: Dialect, value: string, column: Column, from: string, count: number): string {
  const binned = `SELECT ${value} AS cut, ntile(${count}) OVER (ORDER BY ${value}) AS bin ${from} AND ${value} IS NOT NULL`;
  // This uses lag() because some orderable types have no min().
  const marked = `SELECT cut, bin, lag(bin) OVER (ORDER BY cut, bin) AS previous FROM (${binned}) binned`;
  return `SELECT ${dialect.boundText('cut', column)} AS bound_text FROM (${marked}) marked WHERE bin > previous ORDER BY bin`;
}

/** Returns a query for the value, as text, that comes `step` rows after the last cut. */
export function nextCutQuery(
  dialect: Dialect,
  value: string,
  column: Column,
  from: string,
  last: string | undefined,
  step: number,
): string {
  const [beyond, skipped] =
    last === undefined ? ['IS NOT NULL', step] : [`> ${dialect.boundLiteral(last, column)}`, step - 1];
  const next = `SELECT ${value} AS cut ${from} AND ${value} ${beyond} ${dialect.window({ orderBy: '1', limit: 1, offset: skipped })}`;
  return `SELECT ${dialect.boundText('cut', column)} AS bound_text FROM (${next}) stepped`;
}
