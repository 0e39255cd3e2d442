import { Readable } from 'node:stream';
import { type EarlyChunk, itemAt, showValue } from '#model';
import type { WorkTable } from '#sql';
import { bytesOf, type Fields, parseRows, rewriteRows } from '#staging';
import type { WritingSession } from './session.js';

/**
 * Marks as rejected each row of the chunk with a value that only the target can find invalid, such as an unknown enum
 * label or a malformed array. This needs `rejects`, with which each row ends in the four `note_` fields.
 */
export async function withoutRefusedValues<Of extends EarlyChunk>(
  session: WritingSession,
  { input }: WorkTable,
  chunk: Of,
): Promise<Of> {
  const { columns, valueChecks, setsAside } = input;
  const doubtful = valueChecks
    .map(({ column }) => column)
    .filter((index) => itemAt(columns, index).type.kind === 'other');
  if (!setsAside || !session.refusedValues || doubtful.length === 0) return chunk;
  const bytes = await bytesOf(chunk.open());
  const rows = [...parseRows(bytes.toString())];
  const refused = new Map<number, Set<string>>();
  for (const index of doubtful) {
    const texts = [...new Set(rows.flatMap((fields) => fields[index] ?? []))];
    refused.set(index, new Set(texts.length > 0 ? await session.refusedValues(itemAt(columns, index), texts) : []));
  }
  const markIfRefused = (fields: Fields): Fields => {
    const isRefused = (value: string | null, index: number): boolean =>
      value !== null && !!refused.get(index)?.has(value);
    const first = fields.findIndex(isRefused);
    if (first < 0) return fields;
    const row = fields.map((value, index) => (isRefused(value, index) ? null : value));
    if (row[columns.length] !== null) return row;
    const { name, native } = itemAt(columns, first);
    const data = columns.flatMap((column, index) => (column.role === 'data' ? [[column.name, fields[index]]] : []));
    const reason = `the value ${showValue(fields[first])} does not fit ${native.name}`;
    return [...row.slice(0, columns.length), 'bad_value', reason, name, JSON.stringify(Object.fromEntries(data))];
  };
  return { ...chunk, open: () => Readable.from([rewriteRows(bytes, markIfRefused)]) };
}
