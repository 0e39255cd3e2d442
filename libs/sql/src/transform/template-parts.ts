import { MillraceError, suggestion, type Template, type Templates } from '#model';
import type { UserSql } from '../read/user-sql.js';

const OF_ROWS = ['workTable', 'columns'] as const;
const OF_LOADS = [...OF_ROWS, 'target', 'key', 'runId', 'instant'] as const;

const PLACEHOLDERS = {
  step: OF_ROWS,
  load: [...OF_LOADS, 'keysMatch'],
  apply: [...OF_LOADS, 'keysMatch', 'change'],
  reject: [...OF_LOADS, 'rejectsTable'],
} as const satisfies Record<keyof Templates, readonly string[]>;

export type PlaceholderName = (typeof PLACEHOLDERS)[keyof Templates][number];
export type Parameter = NonNullable<Template['params']>[string];

/** A placeholder for a list of columns may have an alias to prefix each with, and a tag that selects among them. */
export type Placeholder = { name: PlaceholderName; alias?: string; tag?: string } | { parameter: Parameter };

/** Splits a template's SQL at its placeholders. Placeholders in comments are left alone. */
export function templateParts(
  userSql: UserSql,
  kind: keyof Templates,
  { sql = '', params = {} }: Template,
): (string | Placeholder)[] {
  const code = userSql.codeOnly(sql);
  const parts: (string | Placeholder)[] = [];
  let at = 0;
  for (const { 0: whole, 1: content = '', index } of sql.matchAll(/\{\{\s*([^{}\n]{1,200}?)\s*\}\}/g)) {
    const placeholder = placeholderOf(content, PLACEHOLDERS[kind], params);
    if (code[index] === '{') {
      parts.push(
        sql.slice(at, index),
        placeholder ?? refuseUnknown(whole, content, [...PLACEHOLDERS[kind], ...Object.keys(params)]),
      );
      at = index + whole.length;
    } else if (placeholder && isQuoted(sql, code, index)) {
      throw new MillraceError(
        'invalid_config',
        `${whole} is inside quotes; leave them out, since it is quoted for you`,
      );
    }
  }
  return [...parts, sql.slice(at)];
}

function placeholderOf(
  content: string,
  names: readonly PlaceholderName[],
  params: Record<string, Parameter>,
): Placeholder | undefined {
  const [, alias, word = '', tag] = /^(?:(\w+)\.)?(\w+)(?::(.+))?$/.exec(content) ?? [];
  const name = alias === 'params' ? undefined : names.find((known) => known === word);
  if (name === 'columns' || (name === 'key' && !tag)) return { name, alias, tag };
  if (tag ?? (alias && alias !== 'params')) return undefined;
  if (name) return { name };
  const parameter = Object.hasOwn(params, word) ? params[word] : undefined;
  return parameter === undefined ? undefined : { parameter };
}

function isQuoted(sql: string, code: string, index: number): boolean {
  const afterCode = code.slice(0, index).trimEnd().length;
  return /^\s*['"`[]/.test(sql.slice(afterCode, index));
}

function refuseUnknown(whole: string, content: string, known: string[]): never {
  const hint = suggestion(content, known) || `; there are: ${known.join(', ')}`;
  throw new MillraceError('invalid_config', `${whole} is no placeholder or parameter of this template${hint}`);
}
