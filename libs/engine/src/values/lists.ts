import type { ColumnType, ValueLimits } from '#model';

export type Elements = (string | null)[];

const ARRAY_ELEMENT = /"([^"\\]*(?:\\.[^"\\]*)*)"|[^,]+/gs;
const LIST_ELEMENT = /(?:'([^'\\]*(?:\\.[^'\\]*)*)'|([^,]+))(?:, |$)/gs;
const NON_FINITE_FLOATS: Record<string, string> = { nan: 'NaN', '-nan': 'NaN', inf: 'Infinity', '-inf': '-Infinity' };

function unescaped(quoted: string): string {
  return quoted.replace(/\\(.)/gs, '$1');
}

/**
 * The elements of an array as PostgreSQL writes it. Undefined if it has several dimensions or does not begin at index
 * 1, since a list would lose that.
 */
export function parseArray(text: string): Elements | undefined {
  if (!text.startsWith('{') || text.startsWith('{{')) return undefined;
  return [...text.slice(1, -1).matchAll(ARRAY_ELEMENT)].map(([bare, quoted]) =>
    quoted === undefined ? (bare === 'NULL' ? null : bare) : unescaped(quoted),
  );
}

/** The text that DuckDB casts to a list of these elements, each given in Millrace's text form of its type. */
export function formatList(elements: Elements, type: ColumnType): string {
  const quoted = elements.map((element) =>
    element === null ? 'NULL' : `"${toDuckDbText(element, type).replace(/["\\]/g, '\\$&')}"`,
  );
  return `[${quoted.join(', ')}]`;
}

/** The elements of a list as DuckDB writes it, in Millrace's text form of their type. */
export function parseList(text: string, type: ColumnType): Elements {
  return [...text.slice(1, -1).matchAll(LIST_ELEMENT)].map(([, quoted, bare = '']) =>
    bare === 'NULL' ? null : fromDuckDbText(quoted === undefined ? bare : unescaped(quoted), type),
  );
}

/** DuckDB's decimals have no NaN. */
export function elementLimits({ kind }: ColumnType): ValueLimits {
  return kind === 'decimal' ? { finite: true } : {};
}

function toDuckDbText(text: string, { kind }: ColumnType): string {
  if (kind === 'binary') return text.slice(2).replace(/../g, '\\x$&');
  return kind === 'text' ? text : text.replace(/^(\S+)(.*) BC$/, '$1 (BC)$2');
}

function fromDuckDbText(text: string, { kind }: ColumnType): string {
  if (kind === 'text') return text;
  if (kind === 'float') return NON_FINITE_FLOATS[text] ?? text;
  if (kind !== 'binary') return text.replace(/ \(BC\)(.*)/, '$1 BC');
  const hex = text.replace(
    /\\x(..)|./gs,
    (character, digits?: string) => digits ?? Buffer.from(character).toString('hex'),
  );
  return `\\x${hex.toLowerCase()}`;
}
