import { MillraceError } from '#model';
import type { SqlSyntax } from './sql-syntax.js';

const PLACEHOLDER = /\$incremental(_ss_binary)?\s*\(/iy;

const CODE_TOKEN = /([\p{L}_][\p{L}\p{M}\p{N}_$]*)|(\d[\w.]*)|\s+|::|=>|./suy;

/** A `name` is in quotes, and its text is without them. A `value` is a string or a number. */
export interface Token {
  kind: 'word' | 'name' | 'value' | 'symbol';
  text: string;
  start: number;
  end: number;
}

/** Works on SQL that a user wrote, without being misled by its strings and comments. */
export class UserSql {
  constructor(private readonly syntax: SqlSyntax) {}

  /**
   * Replaces each `$incremental(expression)$` or `$incremental_ss_binary(expression)$` that is not in a string or a
   * comment.
   */
  replacePlaceholders(sql: string, filterOn: (expression: string, isRowVersion: boolean) => string): string {
    for (const at of this.codeOffsets(sql)) {
      PLACEHOLDER.lastIndex = at;
      const placeholder = PLACEHOLDER.exec(sql);
      if (!placeholder) continue;
      const start = PLACEHOLDER.lastIndex;
      const end = this.closingParenthesis(sql, start);
      const expression = sql.slice(start, end).trim();
      if (sql[end + 1] !== '$' || expression === '') {
        throw new MillraceError(
          'invalid_config',
          'the query has a placeholder that is not of the form $incremental(column)$',
        );
      }
      const rest = this.replacePlaceholders(sql.slice(end + 2), filterOn);
      return `${sql.slice(0, at)}(${filterOn(this.enclose(expression), placeholder[1] !== undefined)})${rest}`;
    }
    return sql;
  }

  hasPlaceholder(sql: string): boolean {
    return this.replacePlaceholders(sql, () => '') !== sql;
  }

  /** Puts a query or an expression in parentheses, and removes a trailing semicolon. */
  enclose(sql: string): string {
    const semicolon = [...this.codeOffsets(sql)].find((at) => sql[at] === ';');
    if (semicolon !== undefined && [...this.codeOffsets(sql, semicolon)].some((at) => !/[\s;]/.test(sql.charAt(at)))) {
      throw new MillraceError('invalid_config', 'a query or an expression must be a single statement');
    }
    const body = sql.slice(0, semicolon).trim();
    // A line comment must not swallow the parenthesis.
    return this.syntax.lineComment.test(body) ? `(${body}\n)` : `(${body})`;
  }

  /** Splits SQL into statements. Comments before a statement's first word are dropped. */
  splitStatements(sql: string): string[] {
    const statements: string[] = [];
    let start: number | undefined;
    for (const at of [...this.codeOffsets(sql), sql.length]) {
      if (at < sql.length && sql[at] !== ';') start ??= /\s/.test(sql.charAt(at)) ? undefined : at;
      else if (start !== undefined) {
        statements.push(sql.slice(start, at).trim());
        start = undefined;
      }
    }
    return statements;
  }

  /** Returns the SQL with its strings, quoted names and comments replaced by spaces. */
  codeOnly(sql: string): string {
    const code = Array<string>(sql.length).fill(' ');
    for (const at of this.codeOffsets(sql)) code[at] = sql.charAt(at);
    return code.join('');
  }

  /** Splits the SQL into tokens, and leaves out comments. */
  tokens(sql: string): Token[] {
    const tokens: Token[] = [];
    for (let start = 0, end; start < sql.length; start = end) {
      end = this.skipOpaque(sql, start);
      if (end === start) {
        CODE_TOKEN.lastIndex = start;
        const [text = '', word, number] = CODE_TOKEN.exec(sql) ?? [];
        end = start + text.length;
        if (text.trim()) tokens.push({ kind: word ? 'word' : number ? 'value' : 'symbol', text, start, end });
        continue;
      }
      const opener = sql.charAt(start);
      // A doubled quote ends one piece and begins the next.
      while (sql[end] === opener && `'"\``.includes(opener)) end = this.skipOpaque(sql, end);
      const closer = sql.charAt(end - 1);
      if ((this.syntax.nameQuotes ?? '"[').includes(opener)) {
        const text = sql.slice(start + 1, end - 1).replaceAll(closer + closer, closer);
        tokens.push({ kind: 'name', text, start, end });
      } else if (!'-/#'.includes(opener)) tokens.push({ kind: 'value', text: opener, start, end });
    }
    return tokens;
  }

  private closingParenthesis(sql: string, start: number): number {
    let depth = 1;
    for (const at of this.codeOffsets(sql, start)) {
      if (sql[at] === '(') depth++;
      if (sql[at] === ')' && --depth === 0) return at;
    }
    return sql.length;
  }

  /** The offsets, from `start` on, of the characters that are code. */
  private *codeOffsets(sql: string, start = 0): Generator<number> {
    for (let at = start; at < sql.length;) {
      const end = this.skipOpaque(sql, at);
      if (end === at) yield at++;
      else at = end;
    }
  }

  /** The end of the string, quoted name or comment that begins at `at`; or `at` itself, if none does. */
  private skipOpaque(sql: string, at: number): number {
    if (this.syntax.nestedComments && sql.startsWith('/*', at)) return skipNestedComment(sql, at);
    for (const pattern of this.syntax.opaque) {
      pattern.lastIndex = at;
      if (pattern.test(sql)) return pattern.lastIndex;
    }
    return at;
  }
}

function skipNestedComment(sql: string, at: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = at;
  for (let depth = 0, mark = marks.exec(sql); mark; mark = marks.exec(sql)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return sql.length;
}
