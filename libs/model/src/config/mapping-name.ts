import { parseTableName, showTableName } from '../names.js';
import { runnable } from './destinations.js';
import { asResourceName, targetTableOf } from './mapping.js';
import type { WrittenInput } from './written-mapping.js';

/** Gives a mapping that has no name one made from its source and target. */
export function withName<M extends WrittenInput>(written: M): M & { name: string } {
  const mapping = runnable(written);
  const { connection = mapping.source.connection, schema, table } = mapping.source.from?.[0] ?? mapping.source;
  const from = table === undefined ? 'query' : showTableName(parseTableName(table, schema));
  const made = `${connection}.${from}-to-${mapping.target.connection}.${showTableName(targetTableOf(mapping))}`;
  return { ...written, name: written.name ?? asResourceName(made) };
}
