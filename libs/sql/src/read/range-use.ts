import type { Token, UserSql } from './user-sql.js';

/** How the rows of a query depend on the range that its `$incremental(…)$` placeholders are given. */
export interface RangeUse {
  /**
   * Whether the query groups, ranks or deduplicates the rows of the range, so that a wider range gives different rows.
   */
  combines: boolean;
  /** Whether the query keeps only some rows of the range, as LIMIT does. */
  slices: boolean;
  /**
   * Whether the query may return rows whose own cursor is outside the range. That is so if it has several placeholders,
   * or one in a subquery of IN.
   */
  reachesOutside: boolean;
}

/** One SELECT, with the tokens that are its own and not those of a SELECT inside it. */
interface Select {
  words: string[];
  /** The name that WITH gives it. */
  name?: string;
  /** Whether this SELECT only decides which rows of the enclosing query are kept, as in `id IN (SELECT …)`. */
  isTest: boolean;
  children: Select[];
}

const PLACEHOLDER = 'millrace_placeholder';
const COMBINING =
  /\b(group by|having|qualify|over \(|over \w+|(?<!\bis |\bnot )distinct|union(?! all)|intersect|except(?! \()|minus)(?!\w)|\b(sum|count|count_big|count_if|avg|min|max|min_by|max_by|arg_min|arg_max|any_value|median|mode|every|bool_and|bool_or|bit_and|bit_or|bit_xor|stddev\w*|stdev\w*|var_\w+|variance|percentile_\w+|approx_\w+|\w+_agg|\w+agg|group_concat) \(/;
const SLICING = /\b(limit \?|fetch (first|next)|top [?(]|rownum)/;

export function rangeUseOf(userSql: UserSql, query: string): RangeUse {
  const placeholders = new Set<string>();
  const marked = userSql.replacePlaceholders(query, (expression) => {
    placeholders.add(expression.toLowerCase());
    return PLACEHOLDER;
  });
  const root = parse(userSql.tokens(marked));
  const all = flatten(root);
  const ranged = new Set<Select>();
  const readsRange = ({ words, children }: Select): boolean =>
    words.includes(PLACEHOLDER) ||
    children.some((child) => ranged.has(child) && !child.isTest && child.name === undefined) ||
    [...ranged].some(({ name }) => name !== undefined && readsTable(words, name));
  for (let size = -1; size < ranged.size;) {
    size = ranged.size;
    for (const select of all.filter(readsRange)) ranged.add(select);
  }
  const tests = all.filter(({ isTest }) => isTest).flatMap(flatten);
  const inResult = ranged.has(root) ? [...ranged].filter((select) => !tests.includes(select)) : [];
  const has = (pattern: RegExp, selects: Select[]): boolean =>
    selects.some(({ words }) => pattern.test(words.join(' ')));
  return {
    combines: has(COMBINING, inResult),
    slices: has(SLICING, [...ranged]),
    reachesOutside: placeholders.size > 1 || tests.some((select) => ranged.has(select)),
  };
}

function readsTable(words: string[], name: string): boolean {
  return words.some(
    (word, at) => word === name && ['from', 'join', ','].includes(words[at - 1] ?? '') && !isDefined(words, at),
  );
}

/**
 * Whether the name at this position is being defined, as in `WITH a AS (…), name AS (…)`. A subquery appears in `words`
 * only as its parentheses.
 */
function isDefined(words: string[], at: number): boolean {
  return /^(\( [^()]* \) )?as (not )?(materialized )?\( \)/.test(words.slice(at + 1).join(' '));
}

function parse(tokens: Token[]): Select {
  const root: Select = { words: [], isTest: false, children: [] };
  // For each open parenthesis, this has the SELECT that continues after it closes.
  const enclosing: Select[] = [];
  let current = root;
  for (const [at, token] of tokens.entries()) {
    const word = wordOf(token);
    if (word === ')') current = enclosing.pop() ?? root;
    current.words.push(word);
    if (word !== '(') continue;
    enclosing.push(current);
    const next = tokens[at + 1];
    if (next?.kind !== 'word' || !['select', 'with'].includes(wordOf(next))) continue;
    const before = current.words.join(' ');
    const name = /(\S+) (?:\( [^()]* \) )?as (?:not )?(?:materialized )?\($/.exec(before)?.[1];
    const child: Select = { words: [], name, isTest: /\b(in|exists|any|some) (\( )*\($/.test(before), children: [] };
    current.children.push(child);
    current = child;
  }
  return root;
}

/** Normalizes a token. A quoted name loses its spaces, so that it cannot be mistaken for keywords such as GROUP BY. */
function wordOf({ kind, text }: Token): string {
  if (kind === 'value') return '?';
  return kind === 'name' ? text.toLowerCase().replace(/\W/g, '_') : text.toLowerCase();
}

function flatten(select: Select): Select[] {
  return [select, ...select.children.flatMap(flatten)];
}
