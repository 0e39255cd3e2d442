import { type FileSettings, isNumber, itemAt, MillraceError, recordDelimiterOf } from '#model';
import type { FileColumn } from '#kits/files/manifests/manifest';
import { type FilledColumn, unwritableValue, titleOf } from '../file-columns.js';
import type { FormatWriter } from './format-writer.js';
import { ValueFormatter } from './value-formatter.js';
import { textWriter } from './text-writer.js';

export function fixedWriter(columns: FilledColumn[], settings: FileSettings): FormatWriter {
  const { nullText = '', header = false, skipRows = 0, escapeFormulas = false } = settings;
  const rowEnd = recordDelimiterOf(settings.recordDelimiter ?? 'LF');
  const formatter = new ValueFormatter(settings, escapeFormulas);
  const fields = columns.map((column) => {
    const [width, format] = [widthOf(column), formatter.of(column)];
    const pad = (text: string): string => {
      const room = width - [...text].length;
      if (room < 0) throw unwritableValue(column, text, `is longer than its width of ${width}`);
      if (/[\r\n]/.test(text) || text.includes(rowEnd)) throw unwritableValue(column, text, 'holds a line end');
      return isNumber(column.type) ? ' '.repeat(room) + text : text + ' '.repeat(room);
    };
    return {
      title: header ? pad(titleOf(column)) : '',
      of: (value: string | null) => pad(value === null ? nullText : format(value)),
    };
  });
  return textWriter(columns, settings, {
    head: rowEnd.repeat(skipRows) + (header ? fields.map(({ title }) => title).join('') + rowEnd : ''),
    row: (values) => values.map((value, index) => itemAt(fields, index).of(value)).join(''),
    rowEnd,
    place: (column) => `"${column.name}" (${widthOf(column)})`,
    warnings: () => formatter.warnings(),
  });
}

/**
 * The column's width in characters. The default is the length of its type's longest usual value.
 */
function widthOf({ name, type, width }: FileColumn): number {
  const fraction = 'precision' in type && type.precision > 0 ? type.precision + 1 : 0;
  const byKind: Partial<Record<typeof type.kind, number | null>> = {
    boolean: 5,
    integer: 'bits' in type ? String(-(2n ** BigInt(type.bits - 1))).length : null,
    // This leaves room for a sign, a point, and a leading zero if all digits are after the point.
    decimal:
      'digits' in type
        ? type.digits && Math.max(type.digits.precision, type.digits.scale + 1) + (type.digits.scale > 0 ? 2 : 1)
        : null,
    float: 24,
    text: 'length' in type ? type.length : null,
    date: 10,
    time: 8 + fraction,
    timestamp: 19 + fraction,
    timestamptz: 22 + fraction,
    uuid: 36,
  };
  const found = width ?? byKind[type.kind];
  if (found) return found;
  const remedy = 'give it a "width", or a "type" such as varchar(20), under "columns"';
  throw new MillraceError('invalid_config', `column "${name}" has no greatest length; ${remedy}`);
}
