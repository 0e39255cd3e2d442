import { type FileSettings, isNumber, itemAt, recordDelimiterOf } from '#model';
import type { FileColumn } from '#kits/files/manifests/manifest';
import type { FilledColumn } from '../file-columns.js';
import type { FormatWriter } from './format-writer.js';
import { textWriter } from './text-writer.js';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** Values go in as the text that they are, so no number passes through a double. */
export function jsonLinesWriter(columns: FilledColumn[], settings: FileSettings): FormatWriter {
  const keys = columns.map(({ name }) => `${JSON.stringify(name)}:`);
  const member = (value: string | null, index: number): string[] => {
    const column = itemAt(columns, index);
    // There, null is a value of its own.
    if (value === null && column.type.kind === 'json') return [];
    return [itemAt(keys, index) + (value === null ? 'null' : asJson(value, column))];
  };
  return textWriter(columns, settings, {
    head: '',
    row: (values) => `{${values.flatMap(member).join(',')}}`,
    rowEnd: recordDelimiterOf(settings.recordDelimiter ?? 'LF'),
  });
}

function asJson(value: string, { type }: FileColumn): string {
  // In JSON, a line end can only be white space.
  if (type.kind === 'json') return value.replace(/[\r\n]/g, ' ');
  return type.kind === 'boolean' || (isNumber(type) && JSON_NUMBER.test(value)) ? value : JSON.stringify(value);
}
