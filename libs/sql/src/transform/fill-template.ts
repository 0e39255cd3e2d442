import { MillraceError, type Template, type Templates } from '#model';
import type { Dialect } from '../dialect.js';
import { type Parameter, type PlaceholderName, templateParts } from './template-parts.js';

export interface TemplateValues extends Partial<Record<Exclude<PlaceholderName, 'columns' | 'key'>, string>> {
  columns: { name: string; tags?: string[] }[];
  key?: string[];
}

export function fillTemplate(
  dialect: Dialect,
  kind: keyof Templates,
  template: Template,
  values: TemplateValues,
): string {
  try {
    return fill(dialect, kind, template, values);
  } catch (error) {
    throw MillraceError.from(error).at(`templates.${kind}`);
  }
}

function fill(dialect: Dialect, kind: keyof Templates, template: Template, values: TemplateValues): string {
  const refuse = (message: string): never => {
    throw new MillraceError('invalid_config', message);
  };
  // An empty template would let the watermark move past rows that nothing has loaded.
  if (dialect.userSql.splitStatements(template.sql ?? '').length === 0) refuse('it holds no statement');
  const parts = templateParts(dialect.userSql, kind, template).map((part) => {
    if (typeof part === 'string') return part;
    if ('parameter' in part) return quoted(dialect, part.parameter);
    const { name, alias, tag } = part;
    if (name !== 'columns' && name !== 'key') return values[name] ?? refuse(`this mapping has no {{${name}}}`);
    const tagged = values.columns.filter(({ tags }) => tag === undefined || tags?.includes(tag));
    const names = name === 'key' ? (values.key ?? []) : tagged.map((column) => column.name);
    if (names.length === 0) refuse(name === 'key' ? 'this mapping has no key' : `no column has the tag "${tag}"`);
    return names.map((column) => `${alias ? `${alias}.` : ''}${dialect.identifier(column)}`).join(', ');
  });
  return parts.join('');
}

function quoted(dialect: Dialect, parameter: Parameter): string {
  if (Array.isArray(parameter)) return parameter.map((item) => quoted(dialect, item)).join(', ');
  if (parameter === null || typeof parameter === 'string') return dialect.literal(parameter);
  if (typeof parameter === 'boolean') return dialect.truth(parameter);
  // A negative number is put in parentheses, because its sign would begin a comment after another minus sign.
  if (typeof parameter === 'number') return parameter < 0 ? `(${parameter})` : String(parameter);
  return dialect.identifier(parameter.name);
}
