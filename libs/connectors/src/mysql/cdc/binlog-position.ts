import { MillraceError, showValue } from '#model';

export interface BinlogPosition {
  file: string;
  offset: number;
}

/** The first event of a file follows its four magic bytes. */
export const FIRST_OFFSET = 4;

export function parsePosition(text: string): BinlogPosition {
  const [, file, offset] = /^([^/\\]+\.\d+):(\d{1,15})$/.exec(text) ?? [];
  if (file && Number(offset) >= FIRST_OFFSET) return { file, offset: Number(offset) };
  throw new MillraceError('bad_value', `${showValue(text)} is no position in MySQL's log, such as binlog.000042:157`);
}

export function showPosition({ file, offset }: BinlogPosition): string {
  return `${file}:${offset}`;
}

export function isBefore(a: BinlogPosition, b: BinlogPosition): boolean {
  return a.file === b.file ? a.offset < b.offset : numberOf(a) < numberOf(b);
}

function numberOf({ file }: BinlogPosition): number {
  return Number(file.slice(file.lastIndexOf('.') + 1));
}
