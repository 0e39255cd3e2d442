import { delimiterOf, type FileSettings, itemAt, MillraceError, recordDelimiterOf } from '#model';
import type { FileColumn } from '#kits/files/manifests/manifest';
import { type FilledColumn, misfit, titleOf } from '../file-columns.js';
import type { FormatWriter } from './format-writer.js';
import { LocalSpelling } from './local-spelling.js';
import { textWriter } from './text-writer.js';

export function delimitedWriter(columns: FilledColumn[], settings: FileSettings): FormatWriter {
  const { quote = '"', nullText = '', header = true, skipRows = 0, escapeFormulas = true } = settings;
  const escape = settings.escape || quote;
  const delimiter = delimiterOf(settings.delimiter ?? ',');
  const rowEnd = recordDelimiterOf(settings.recordDelimiter ?? 'LF');
  // Any single character of a delimiter needs quoting, since "a|" followed by "||" would be read as
  // "a".
  const separating = anyOf(`${delimiter}${rowEnd}\r\n`);
  const marks = new RegExp(anyOf(quote + escape).source, 'gu');
  const special = new RegExp(`${separating.source}|${marks.source}|^\\s|\\s$`, 'u');
  if (separating.test(quote + escape + nullText) || anyOf(delimiter).test(rowEnd)) {
    const names = '"delimiter", "recordDelimiter", "quote", "escape" and "nullText"';
    throw new MillraceError('invalid_config', `the separators share a character with another of ${names}`);
  }

  const field = (text: string, column: FileColumn): string => {
    if (quote !== '') {
      const isPlain = text !== '' && text !== nullText && !special.test(text);
      return isPlain ? text : quote + text.replace(marks, (mark) => escape + mark) + quote;
    }
    if (text === nullText) throw misfit(column, text, 'cannot be told from NULL; set "quote" or "nullText"');
    if (separating.test(text)) throw misfit(column, text, 'holds a separator, and "quote" is empty');
    return text;
  };
  const spelling = new LocalSpelling(settings, escapeFormulas);
  const spells = columns.map((column) => {
    const spell = spelling.of(column);
    return (value: string | null): string => (value === null ? nullText : field(spell(value), column));
  });
  const titles = header ? columns.map((column) => field(spelling.text(titleOf(column)), column)) : [];
  return textWriter(columns, settings, {
    head: rowEnd.repeat(skipRows) + (header ? titles.join(delimiter) + rowEnd : ''),
    row: (values) => values.map((value, index) => itemAt(spells, index)(value)).join(delimiter),
    rowEnd,
    place: ({ name }) => `"${name}"`,
    warnings: () => spelling.warnings(),
  });
}

function anyOf(characters: string): RegExp {
  return new RegExp(`[${characters.replace(/[\\\]^-]/g, '\\$&')}]`, 'u');
}
