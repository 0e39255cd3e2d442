import { delimiterOf, type FileSettings, itemAt, MillraceError, recordDelimiterOf } from '#model';
import type { FileColumn } from '#kits/files/manifests/manifest';
import { type FilledColumn, unwritableValue, titleOf } from '../file-columns.js';
import type { FormatWriter } from './format-writer.js';
import { ValueFormatter } from './value-formatter.js';
import { textWriter } from './text-writer.js';

export function delimitedWriter(columns: FilledColumn[], settings: FileSettings): FormatWriter {
  const { quote = '"', nullText = '', header = true, skipRows = 0, escapeFormulas = true } = settings;
  const escape = settings.escape || quote;
  const delimiter = delimiterOf(settings.delimiter ?? ',');
  const rowEnd = recordDelimiterOf(settings.recordDelimiter ?? 'LF');
  // Any single character of a delimiter needs quoting, since "a|" followed by "||" would be read as
  // "a".
  const separating = anyOf(`${delimiter}${rowEnd}\r\n`);
  const needsEscape = new RegExp(anyOf(quote + escape).source, 'gu');
  const special = new RegExp(`${separating.source}|${needsEscape.source}|^\\s|\\s$`, 'u');
  if (separating.test(quote + escape + nullText) || anyOf(delimiter).test(rowEnd)) {
    const names = '"delimiter", "recordDelimiter", "quote", "escape" and "nullText"';
    throw new MillraceError('invalid_config', `the separators share a character with another of ${names}`);
  }

  const field = (text: string, column: FileColumn): string => {
    if (quote !== '') {
      const isPlain = text !== '' && text !== nullText && !special.test(text);
      return isPlain ? text : quote + text.replace(needsEscape, (character) => escape + character) + quote;
    }
    if (text === nullText) throw unwritableValue(column, text, 'cannot be told from NULL; set "quote" or "nullText"');
    if (separating.test(text)) throw unwritableValue(column, text, 'holds a separator, and "quote" is empty');
    return text;
  };
  const formatter = new ValueFormatter(settings, escapeFormulas);
  const fieldWriters = columns.map((column) => {
    const format = formatter.of(column);
    return (value: string | null): string => (value === null ? nullText : field(format(value), column));
  });
  const titles = header ? columns.map((column) => field(formatter.text(titleOf(column)), column)) : [];
  return textWriter(columns, settings, {
    head: rowEnd.repeat(skipRows) + (header ? titles.join(delimiter) + rowEnd : ''),
    row: (values) => values.map((value, index) => itemAt(fieldWriters, index)(value)).join(delimiter),
    rowEnd,
    place: ({ name }) => `"${name}"`,
    warnings: () => formatter.warnings(),
  });
}

function anyOf(characters: string): RegExp {
  return new RegExp(`[${characters.replace(/[\\\]^-]/g, '\\$&')}]`, 'u');
}
