import type { ColumnInfo } from '@vlasky/zongji';

/** The type numbers of the binary log. */
const TYPE = {
  float: 4,
  double: 5,
  date: 10,
  bit: 16,
  timestamp: 17,
  datetime: 18,
  time: 19,
  json: 245,
  decimal: 246,
  blob: 252,
  geometry: 255,
};
/** The size of each type, without any fraction of a second. */
const BYTES = {
  [TYPE.float]: 4,
  [TYPE.double]: 8,
  [TYPE.date]: 3,
  [TYPE.timestamp]: 4,
  [TYPE.datetime]: 5,
  [TYPE.time]: 3,
};

/**
 * Describes a column as raw bytes of the same length, so that the log reader skips its values.
 * Decoding them would double its work.
 */
export function undecoded(column: ColumnInfo): ColumnInfo {
  if ([TYPE.json, TYPE.blob, TYPE.geometry].includes(column.type)) return { ...column, type: TYPE.blob, charset: null };
  const bytes = fixedBytes(column);
  return bytes === undefined ? column : { ...column, type: TYPE.bit, metadata: { bits: bytes * 8 } };
}

function fixedBytes({ type, metadata }: ColumnInfo): number | undefined {
  const { precision = 0, decimals = 0 } = (metadata ?? {}) as { precision?: number; decimals?: number };
  if (type === TYPE.decimal) return packedBytes(precision - decimals) + packedBytes(decimals);
  const bytes = BYTES[type];
  return bytes && bytes + Math.ceil(decimals / 2);
}

/**
 * The size of packed decimal digits: four bytes for every nine, and one byte for every two of the
 * rest.
 */
function packedBytes(digits: number): number {
  return Math.floor(digits / 9) * 4 + Math.ceil((digits % 9) / 2);
}
