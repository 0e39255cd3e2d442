import type { SqlName, SqlReader } from '#model';
import type { Dialect } from '../dialect.js';
import type { Token } from '../read/user-sql.js';

const words = (list: string): Set<string> => new Set(list.split(' '));

/**
 * The words that an operand may follow. A word after any other word or a value is a keyword, as in INTERVAL '1' DAY.
 */
const BEFORE_OPERAND = words(
  'all and any between both by case distinct div else escape for from having ilike in interval leading like mod not ' +
    'on or regexp rlike select then to trailing when where xor zone',
);
const NEVER_COLUMNS = words(
  'all and between case distinct else end exists false from in is like not null or order partition select then true when where',
);
/** The functions whose first argument is a unit, such as DAY. */
const TAKE_A_UNIT = words('dateadd datediff datename datepart datetrunc extract timestampadd timestampdiff');

export function sqlReader(dialect: Dialect): SqlReader {
  const { userSql } = dialect;
  return {
    namesIn: (sql) => namesIn(userSql.tokens(sql)),
    callsIn: (sql, functions) => callsIn(userSql.tokens(sql), functions),
    enclose: (sql) => userSql.enclose(sql),
    identifier: (name) => dialect.identifier(name),
    literal: (text) => dialect.literal(text),
  };
}

function namesIn(tokens: Token[]): SqlName[] {
  const nesting = inSubquery(tokens);
  return tokens.flatMap((token, at): SqlName[] => {
    const before = codeOf(tokens[at - 1]);
    if (!isName(token) || ['.', '::', '@', 'as', 'collate'].includes(before)) return [];
    let last = at;
    while (codeOf(tokens[last + 1]) === '.' && isName(tokens[last + 2])) last += 2;
    if (['(', '=>', '.'].includes(codeOf(tokens[last + 1]))) return [];
    const [{ start, end, text }, nested, column] = [token, nesting[at] === true, tokens[at + 2]];
    if (last === at || !column)
      return token.kind === 'word' && isKeyword(tokens, at) ? [] : [{ start, end, name: text, nested }];
    return [{ start, end: column.end, qualifier: text, name: column.text, nested }];
  });
}

function isKeyword(tokens: Token[], at: number): boolean {
  const [previous, next] = [tokens[at - 1], tokens[at + 1]];
  const [word, before] = [codeOf(tokens[at]), codeOf(previous)];
  const afterOperand = previous !== undefined && (previous.kind !== 'symbol' || before === ')');
  return (
    NEVER_COLUMNS.has(word) ||
    next?.kind === 'value' ||
    (afterOperand && !BEFORE_OPERAND.has(before)) ||
    (before === '(' &&
      TAKE_A_UNIT.has(codeOf(tokens[at - 2])) &&
      /^(year|quarter|month|week|day|hour|minute|second|epoch)$/.test(word))
  );
}

function callsIn(tokens: Token[], functions: string[]): { start: number; end: number }[] {
  const nesting = inSubquery(tokens);
  const calls: { start: number; end: number }[] = [];
  for (let at = 0; at < tokens.length; at++) {
    const start = tokens[at]?.start ?? 0;
    if (nesting[at] || !functions.includes(codeOf(tokens[at])) || codeOf(tokens[at + 1]) !== '(') continue;
    at = closing(tokens, at + 1);
    if (codeOf(tokens[at + 1]) === 'filter') at = closing(tokens, at + 2);
    calls.push({ start, end: tokens[at]?.end ?? start });
  }
  return calls;
}

function closing(tokens: Token[], opening: number): number {
  let at = opening;
  for (let depth = 1; depth > 0 && at < tokens.length - 1;) {
    const code = codeOf(tokens[++at]);
    depth += Number(code === '(') - Number(code === ')');
  }
  return at;
}

/** Tells for each token whether it is inside a subquery. */
function inSubquery(tokens: Token[]): boolean[] {
  const open: boolean[] = [];
  return tokens.map((token, at) => {
    if (codeOf(token) === '(') open.push(open.at(-1) === true || ['select', 'with'].includes(codeOf(tokens[at + 1])));
    if (codeOf(token) === ')') open.pop();
    return open.at(-1) === true;
  });
}

function isName(token: Token | undefined): boolean {
  return token?.kind === 'word' || token?.kind === 'name';
}

/** A word in lower case, or a symbol. Empty for anything else. */
function codeOf(token: Token | undefined): string {
  return token?.kind === 'word' || token?.kind === 'symbol' ? token.text.toLowerCase() : '';
}
