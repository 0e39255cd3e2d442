import { MillraceError, showValue } from '#model';
import { type Gtid, GtidSet } from './gtid-set.js';

/** An offset in a file of one server's log. */
export interface BinlogPosition {
  file: string;
  offset: number;
}

/** Where an event lies, and the transaction that it belongs to, if that has a GTID. */
export interface BinlogPlace extends BinlogPosition {
  gtid?: Gtid;
}

/** How far a table has been loaded. Only a GTID set means the same on every replica. */
export type Watermark = BinlogPosition | GtidSet;

/** The first event of a file follows its four magic bytes. */
export const FIRST_OFFSET = 4;

export function parsePosition(text: string): BinlogPosition {
  const [, file, offset] = /^([^/\\]+\.\d+):(\d{1,15})$/.exec(text) ?? [];
  if (file && Number(offset) >= FIRST_OFFSET) return { file, offset: Number(offset) };
  throw new MillraceError(
    'bad_value',
    `${showValue(text)} is no position in MySQL's log, such as binlog.000042:157 or a GTID set`,
  );
}

export function parseWatermark(text: string): Watermark {
  const gtids = GtidSet.parse(text);
  return gtids && !gtids.isEmpty ? gtids : parsePosition(text);
}

export function showPosition(position: Watermark): string {
  return position instanceof GtidSet ? position.toString() : `${position.file}:${position.offset}`;
}

export function isBefore(a: BinlogPosition, b: BinlogPosition): boolean {
  return a.file === b.file ? a.offset < b.offset : numberOf(a) < numberOf(b);
}

function numberOf({ file }: BinlogPosition): number {
  return Number(file.slice(file.lastIndexOf('.') + 1));
}
