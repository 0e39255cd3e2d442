import { isNumber } from '#model';
import type { FileColumn } from '#kits/files/manifests/manifest';
import { unwritableValue } from '../file-columns.js';
import { NOT_IN_XML, xmlText } from './xml-text.js';

const MOST_CHARACTERS = 32_767;
const MOST_DIGITS = 15;
const DAY_MS = 86_400_000;
const EPOCH = Date.UTC(1899, 11, 30);
/**
 * Excel wrongly counts a 29 February 1900, so its earlier days are off by one and are written as
 * text.
 */
const FIRST_DAY = '1900-03-01';
const MOMENT = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(?:(\.\d{1,3})0*)?)?$/;
const NEEDS_CODE = new RegExp(`${NOT_IN_XML.source}|_(?=x[\\dA-Fa-f]{4})`, 'gu');

/** A cell's style is 1 more than its index here. */
export const DATE_FORMATS = ['yyyy-mm-dd', 'yyyy-mm-dd hh:mm:ss', 'yyyy-mm-dd hh:mm:ss.000'];

/** A cell's XML after its address, or undefined if Excel has no such type or would change the value. */
export function typedCell(value: string, { type }: FileColumn): string | undefined {
  if (type.kind === 'boolean') return ` t="b"><v>${Number(value === 'true')}</v></c>`;
  if (isNumber(type)) return isExact(value) ? `><v>${value}</v></c>` : undefined;
  const [, day, time, fraction = ''] =
    ((type.kind === 'date' || type.kind === 'timestamp') && MOMENT.exec(value)) || [];
  if (day === undefined || day < FIRST_DAY) return undefined;
  const serial = (Date.parse(`${day}T${time ?? '00:00:00'}${fraction}Z`) - EPOCH) / DAY_MS;
  return ` s="${time === undefined ? 1 : Number(fraction) > 0 ? 3 : 2}"><v>${serial}</v></c>`;
}

/** The XML of a text cell, which Excel never takes for a number or a formula. */
export function textCell(value: string, column: FileColumn): string {
  if (value.length > MOST_CHARACTERS)
    throw unwritableValue(column, value, `is longer than a cell's ${MOST_CHARACTERS} characters`);
  const coded = value.replace(
    NEEDS_CODE,
    (found) => `_x${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`,
  );
  return ` t="inlineStr"><is><t xml:space="preserve">${xmlText(coded)}</t></is></c>`;
}

function isExact(number: string): boolean {
  const digits = number.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');
  const size = Math.abs(Number(number));
  return digits === '' ? size === 0 : digits.length <= MOST_DIGITS && size >= 1e-307 && size < 1e308;
}
