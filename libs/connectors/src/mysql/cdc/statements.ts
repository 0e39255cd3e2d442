import type { TableName } from '#model';

const COMMENT = String.raw`/\*(?!!)[\s\S]*?\*/|(?:--\s|#)[^\n]*`;
const TOKENS = new RegExp(
  String.raw`${COMMENT}|'(?:[^'\\]|\\[\s\S])*'|\x60(?:[^\x60]|\x60\x60)*\x60|"(?:[^"]|"")*"|/\*!\d*|[\w$\u0080-\uffff]+|\.`,
  'g',
);
const IS_NOISE = /^(\/\*|--|#|')/;

const CHANGES_TABLES = /^(truncate|alter|rename|drop)\b|^create (or replace )?table\b/;
/** A call of a stored function that writes is logged as a SELECT. */
const WRITES_ROWS = /^(insert|replace|update|delete|load|with|select|do|call)\b/;
const CREATES_TABLE = /^create (or replace )?(temporary )?table\b/;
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
  const opening = words.slice(0, 4).join(' ');
  if (/^drop (database|schema)\b/.test(opening)) return ({ schema }) => words.includes(schema.toLowerCase());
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

/**
 * Tracks XA transactions. Their rows are logged at the prepare, so an earlier run may have looked
 * them up before they were committed.
 */
export class PreparedTransactions {
  private readonly begun = new Set<string>();

  /** Whether the statement commits an XA transaction that began before this part of the log. */
  commitsEarlierOne(statement: string): boolean {
    const [, verb, id = ''] = /^XA (START|COMMIT|ROLLBACK) (\S+)/.exec(statement) ?? [];
    if (verb === 'START') this.begun.add(id);
    else if (verb) return !this.begun.delete(id) && verb === 'COMMIT';
    return false;
  }
}
