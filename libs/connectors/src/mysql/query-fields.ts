import type { FieldPacket } from 'mysql2';

const UNSIGNED_FLAG = 32;
const ZEROFILL_FLAG = 64;
const BINARY_CHARACTER_SET = 63;
const BYTES_PER_CHARACTER = 4;
const MAX_FRACTION_DIGITS = 6;

/** Type names by the protocol's type numbers. */
const PLAIN_TYPES: Record<number, string> = { 10: 'date', 13: 'year', 14: 'date', 245: 'json', 255: 'geometry' };
const NUMBER_TYPES: Record<number, string> = {
  1: 'tinyint',
  2: 'smallint',
  3: 'int',
  4: 'float',
  5: 'double',
  8: 'bigint',
  9: 'mediumint',
};
const TIME_TYPES: Record<number, string> = { 7: 'timestamp', 11: 'time', 12: 'datetime' };
const [NULL, BIT, DECIMAL, VARCHAR, CHAR] = [6, 16, 246, 253, 254];

/** The native name for a column of a result. */
export function nativeNameOf(field: FieldPacket): string {
  const { columnType = NULL, columnLength = 0, decimals } = field;
  const flags = Number(field.flags);
  const sign = `${flags & UNSIGNED_FLAG ? ' unsigned' : ''}${flags & ZEROFILL_FLAG ? ' zerofill' : ''}`;
  const [plain, number, time] = [PLAIN_TYPES, NUMBER_TYPES, TIME_TYPES].map((names) => names[columnType]);
  if (plain) return plain;
  if (number) return number + sign;
  if (time) return decimals ? `${time}(${Math.min(decimals, MAX_FRACTION_DIGITS)})` : time;
  if (columnType === BIT) return `bit(${columnLength})`;
  if (columnType === DECIMAL) {
    // The length counts the point and the sign.
    const precision = columnLength - (decimals ? 1 : 0) - (flags & UNSIGNED_FLAG ? 0 : 1);
    return `decimal(${Math.min(Math.max(precision, decimals, 1), 65)},${decimals})${sign}`;
  }
  if (field.extendedTypeName === 'uuid') return 'uuid';
  if (columnType === NULL || columnLength === 0) return 'longtext';
  if (field.characterSet === BINARY_CHARACTER_SET) return 'longblob';
  return columnType === VARCHAR || columnType === CHAR
    ? `varchar(${Math.ceil(columnLength / BYTES_PER_CHARACTER)})`
    : 'longtext';
}
