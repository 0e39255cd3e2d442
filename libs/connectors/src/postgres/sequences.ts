import type { ColumnSequence } from '#sql';
import { postgresDialect as dialect } from './dialect.js';

export interface SequenceFacts {
  name: string;
  descending: boolean;
  step: string;
  limit: string;
  may: { select: boolean; use: boolean; update: boolean };
}

/**
 * A login that may not call `setval` advances a sequence with `nextval`, by at most this many
 * numbers.
 */
const MOST_DRAWN = 50_000_000;

export function sequenceOf(column: string, { name, descending, step, limit, may }: SequenceFacts): ColumnSequence {
  const id = `${dialect.literal(name)}::regclass`;
  const [farther, nearer, reaches] = descending ? ['least', 'greatest', '<='] : ['greatest', 'least', '>='];
  // The SQL for the sequence's next value, which is NULL if the login cannot read it.
  const next = may.select
    ? `(SELECT last_value + CASE WHEN is_called THEN ${step}::numeric ELSE 0 END FROM ${name})`
    : may.use
      ? `pg_sequence_last_value(${id}) + ${step}::numeric`
      : 'NULL::numeric';
  const advance = (loaded: string): string => {
    const behind = `FROM (SELECT ${loaded} AS id) loaded WHERE id IS NOT NULL AND coalesce(id ${reaches} ${next}, TRUE)`;
    const goal = `CAST(${nearer}(id, ${limit}) AS bigint)`;
    // Drawing a number in the same statement keeps the sequence from moving back past one that another session just took.
    const drawn = `CASE WHEN coalesce(${next} ${descending ? '<' : '>'} ${limit}, FALSE) THEN ${limit} ELSE nextval(${id}) END`;
    if (may.update) {
      return `WITH moved AS MATERIALIZED (SELECT setval(${id}, ${farther}(${goal}, ${drawn})) AS last ${behind}) SELECT 1 FROM moved WHERE last IS NULL`;
    }
    if (!may.use) return `SELECT 1 ${behind}`;
    return `WITH gap AS MATERIALIZED (SELECT (${goal} - ${drawn}) / ${step} AS numbers ${behind})
      SELECT 1 FROM gap WHERE CASE WHEN numbers > ${MOST_DRAWN} THEN TRUE
        ELSE (SELECT count(nextval(${id})) FROM (SELECT generate_series(1, numbers)) drawn) < 0 END`;
  };
  return { name, column, descending, advance };
}
