// Finds the names in a user's SQL well enough to draw it and to rename in it. The databases have the last word on it.

/** A name that may be a column's. */
export interface SqlName {
  start: number;
  end: number;
  qualifier?: string;
  name: string;
  /** Whether it is inside a subquery, where a name without a qualifier may belong to that subquery's own tables. */
  isNested: boolean;
}

interface Token {
  kind: 'word' | 'name' | 'value' | 'symbol';
  /** A word's is as written, and a quoted name's is without its quotes. */
  text: string;
  start: number;
  end: number;
  isNested: boolean;
}

const words = (list: string): Set<string> => new Set(list.split(' '));

const KEYWORDS = words(
  'all and as between by case distinct else end exists false from in is like not null or order over partition select ' +
    'then true when where',
);
/** Words that some database does not take as a name unless it is quoted. */
const RESERVED = words(
  'add alter any array asc both cast change check collate column condition constraint create cross current_date ' +
    'current_time current_timestamp current_user database default delete desc div do drop except fetch for foreign ' +
    'full function grant group groups having index inner insert intersect interval into join key keys leading left ' +
    'limit lines localtime match mod natural offset on only option outer primary range rank read references release ' +
    'right row rows schema session_user set show some system table to trailing union unique update usage user using ' +
    'values window with write',
);
const AGGREGATES = words(
  'any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or count count_big every group_concat json_agg ' +
    'json_arrayagg json_object_agg json_objectagg jsonb_agg jsonb_object_agg listagg max median min mode ' +
    'percentile_cont percentile_disc stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance',
);

const CLOSING: Record<string, string> = { '[': ']' };
const COMMENT = String.raw`--[^\n]*|/\*.*?(?:\*/|$)`;
const WORD = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_$]*`;
const DOUBLE_QUOTED = '"(?:[^"]|"")*"?';
const STRING = "'(?:[^']|'')*'?";

function lexer(name: string, text: string): RegExp {
  return new RegExp(String.raw`\s+|${COMMENT}|(${WORD})|(${name})|(${text}|\d[\w.]*)|(::|.)`, 'gsu');
}

/** The lexers, by the character that begins a quoted name. */
const LEXERS: Record<string, RegExp> = {
  '`': lexer('`(?:[^`]|``)*`?', String.raw`'(?:[^'\\]|\\.|'')*'?|${DOUBLE_QUOTED}`),
  '[': lexer(String.raw`\[(?:[^\]]|\]\])*\]?|${DOUBLE_QUOTED}`, STRING),
};
const STANDARD_LEXER = lexer(DOUBLE_QUOTED, STRING);

function tokensOf(sql: string, quote: string): Token[] {
  const tokens: Token[] = [];
  const inSubquery: boolean[] = [];
  for (const { 0: all, 1: word, 2: name, 3: value, 4: symbol, index } of sql.matchAll(
    LEXERS[quote] ?? STANDARD_LEXER,
  )) {
    if ((word ?? name ?? value ?? symbol) === undefined) continue;
    if (symbol === '(') inSubquery.push(inSubquery.at(-1) ?? false);
    if (symbol === ')') inSubquery.pop();
    if (/^(select|with)$/i.test(word ?? '') && codeOf(tokens.at(-1)) === '(') inSubquery.splice(-1, 1, true);
    const kind = word ? 'word' : name ? 'name' : value ? 'value' : 'symbol';
    const text = name ? unquoted(name) : all;
    tokens.push({ kind, text, start: index, end: index + all.length, isNested: inSubquery.at(-1) ?? false });
  }
  return tokens;
}

function unquoted(name: string): string {
  const closing = CLOSING[name.charAt(0)] ?? name.charAt(0);
  return name.slice(1, name.endsWith(closing) ? -1 : undefined).replaceAll(closing + closing, closing);
}

/** A word in lower case, or a symbol. Empty for anything else. */
function codeOf(token: Token | undefined): string {
  return token?.kind === 'word' || token?.kind === 'symbol' ? token.text.toLowerCase() : '';
}

function isName(token: Token | undefined): token is Token {
  return token?.kind === 'word' || token?.kind === 'name';
}

export function namesIn(sql: string, quote: string): SqlName[] {
  const tokens = tokensOf(sql, quote);
  return tokens.flatMap((token, at): SqlName | [] => {
    const [before, next, column] = [tokens[at - 1], tokens[at + 1], tokens[at + 2]];
    const { start, end, text, isNested } = token;
    if (!isName(token) || ['.', '::', 'as', 'collate'].includes(codeOf(before)) || codeOf(next) === '(') return [];
    if (codeOf(next) === '.') {
      const isColumn = isName(column) && codeOf(tokens[at + 3]) !== '(';
      return isColumn ? { start, end: column.end, qualifier: text, name: column.text, isNested } : [];
    }
    // The words around a constant are types and units, as in DATE '2024-01-01' and INTERVAL '1' DAY.
    const isUnit = next?.kind === 'value' || before?.kind === 'value' || codeOf(tokens[at - 2]) === 'extract';
    return token.kind === 'word' && (isUnit || KEYWORDS.has(codeOf(token))) ? [] : { start, end, name: text, isNested };
  });
}

/** Replaces each name for which `replace` returns a text. */
export function replaceNames(sql: string, quote: string, replace: (name: SqlName) => string | undefined): string {
  return namesIn(sql, quote).reduceRight(
    (text, name) =>
      text.slice(0, name.start) + (replace(name) ?? sql.slice(name.start, name.end)) + text.slice(name.end),
    sql,
  );
}

/** Writes a name for SQL, in quotes if it needs them. */
export function quoted(name: string, quote: string): string {
  if (/^[a-z_][a-z0-9_]*$/.test(name) && !KEYWORDS.has(name) && !RESERVED.has(name)) return name;
  const closing = CLOSING[quote] ?? quote;
  return quote + name.replaceAll(closing, closing + closing) + closing;
}

/** Returns the first aggregate function that the SQL calls for its own rows: not as a window, nor in a subquery. */
export function aggregateIn(sql: string, quote: string): string | undefined {
  const tokens = tokensOf(sql, quote);
  const afterParentheses = (opening: number): number => {
    let at = opening + 1;
    for (let depth = 1; depth > 0 && at < tokens.length; at++)
      depth += Number(codeOf(tokens[at]) === '(') - Number(codeOf(tokens[at]) === ')');
    return at;
  };
  return tokens
    .find((token, at) => {
      if (token.isNested || !AGGREGATES.has(codeOf(token)) || codeOf(tokens[at + 1]) !== '(') return false;
      let end = afterParentheses(at + 1);
      if (codeOf(tokens[end]) === 'within') end = afterParentheses(end + 2);
      if (codeOf(tokens[end]) === 'filter') end = afterParentheses(end + 1);
      return codeOf(tokens[end]) !== 'over';
    })
    ?.text.toLowerCase();
}

/** Joins two conditions with AND. */
export function bothOf(first: string | undefined, second: string): string {
  if (first === undefined) return second;
  if (/--|#/.test(first)) return `(${first}\n) AND ${second}`;
  return `${/\b(x?or)\b|\|\|/i.test(first) ? `(${first})` : first} AND ${second}`;
}
