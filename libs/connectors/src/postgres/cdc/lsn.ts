import { MillraceError, showValue } from '#model';

/** A position in the write-ahead log, such as 0/16B3748, as a number of bytes. */
export function parseLsn(text: string): bigint {
  const [, high, low] = /^([\da-f]{1,8})\/([\da-f]{1,8})$/i.exec(text) ?? [];
  if (high && low) return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
  throw new MillraceError('bad_value', `${showValue(text)} is no position in PostgreSQL's log, such as 0/16B3748`);
}

export function showLsn(lsn: bigint): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffff_ffffn).toString(16)}`.toUpperCase();
}
