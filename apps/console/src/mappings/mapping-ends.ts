import { type Fields, isFields, listIn, textIn } from '../forms/paths';

/** A table that a mapping reads or writes. */
export interface End {
  connection?: string;
  /** The table's name, with its schema if one is given. */
  table?: string;
  /** All settings of this source or target. */
  fields: Fields;
}

// Reads a source or target. It accepts any value, because a draft may be malformed.

export function endOf(written: unknown): End {
  const fields = isFields(written) ? written : {};
  const [schema, table] = [textIn(fields, 'schema'), textIn(fields, 'table')];
  return { connection: textIn(fields, 'connection'), table: schema && table ? `${schema}.${table}` : table, fields };
}

/** Returns the tables and queries that the mapping reads, without its intermediate steps. */
export function sourcesOf(mapping: Fields): End[] {
  const entries = [mapping.source, ...listIn(mapping, 'steps')].flatMap((reader) => listIn(reader, 'from'));
  return entries.length > 0 ? entries.filter(({ step }) => step === undefined).map(endOf) : [endOf(mapping.source)];
}

export function targetsOf(mapping: Fields): End[] {
  const targets = listIn(mapping, 'targets');
  return (targets.length > 0 ? targets : [mapping.target]).map(endOf);
}

export function isWildcard(mapping: Fields): boolean {
  return ['source.schema', 'source.table'].some((path) => textIn(mapping, path)?.includes('*'));
}

export function loadOf(mapping: Fields, { fields }: End): string {
  return textIn(fields, 'load') ?? textIn(mapping, 'load') ?? 'full_refresh';
}
