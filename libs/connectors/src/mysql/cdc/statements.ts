import type { TableName } from '#model';

const COMMENT = String.raw`/\*(?!m?!)[\s\S]*?\*/|(?:--\s|#)[^\n]*`;
const TOKENS = new RegExp(
  String.raw`${COMMENT}|'(?:[^'\\]|\\[\s\S])*'|\x60(?:[^\x60]|\x60\x60)*\x60|"(?:[^"]|"")*"|/\*m?!\d*|[\w$\u0080-\uffff]+|\.`,
  'g',
);
const IS_NOISE = /^(\/\*|--|#|')/;

const CHANGES_TABLES = /^(truncate|alter|rename|drop)\b|^create (or replace )?table\b/;
/** A call of a stored function that writes is logged as a SELECT. */
const WRITES_ROWS = /^(insert|replace|update|delete|load|with|select|do|call)\b/;
const CREATES_TABLE = /^create (or replace )?(temporary )?table\b/;
const DROPS_SCHEMA = /^(drop|create or replace) (database|schema)\b/;
const ONLY_INDEXES = /^drop index\b/;

/**
 * For a statement that was logged as text, returns a test for the tables whose rows it may have
 * changed, or undefined if it changes none. A false positive costs only a full read.
 */
export function changedBy(
  statement: string,
  defaultSchema: string,
): ((table: Required<TableName>) => boolean) | undefined {
  const words = (statement.toLowerCase().match(TOKENS) ?? []).filter((token) => !IS_NOISE.test(token)).map(unquoted);
  // MariaDB logs the settings that `SET STATEMENT … FOR` puts before a statement.
  const start = words[0] === 'set' && words[1] === 'statement' ? words.indexOf('for') + 1 : 0;
  const opening = words.slice(start, start + 5).join(' ');
  if (DROPS_SCHEMA.test(opening)) return ({ schema }) => words.includes(schema.toLowerCase());
  // A write can reach any table through a view, a trigger or a function, whose definitions an
  // ordinary user cannot see.
  if (WRITES_ROWS.test(opening) || (CREATES_TABLE.test(opening) && words.includes('select'))) return () => true;
  if (!CHANGES_TABLES.test(opening) || ONLY_INDEXES.test(opening)) return undefined;
  const schemaAt = (at: number): string | undefined =>
    words[at - 1] === '.' ? words[at - 2] : defaultSchema.toLowerCase();
  return ({ schema, name }) =>
    words.some((word, at) => word === name.toLowerCase() && schemaAt(at) === schema.toLowerCase());
}

function unquoted(token: string): string {
  const quote = token.charAt(0);
  return quote === '`' || quote === '"' ? token.slice(1, -1).replaceAll(quote + quote, quote) : token;
}
