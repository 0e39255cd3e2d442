import { z } from 'zod';
import { textSchema } from './fields.js';
import { fileGroupSchema } from './file-group.js';

/** DuckDB's CSV reader accepts no longer delimiter. */
const MAX_DELIMITER_BYTES = 4;

/** Returns the characters that a `delimiter` setting stands for, decoding `TAB`, `\t`, `0x1F` and `\x1F`. */
export function delimiterOf(setting: string): string {
  if (/^(tab|\\t)$/i.test(setting)) return '\t';
  if (!/^((0x|\\x)([\da-f]{2})+)+$/i.test(setting)) return setting;
  return setting.replace(/(?:0x|\\x)?([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

/** Decodes a `recordDelimiter` setting, which may also be `LF`, `CRLF`, `CR`, `\n` or `\r\n`. */
export function recordDelimiterOf(setting: string): string {
  const named = /^(cr|lf|crlf)$/i.test(setting) ? setting.replace(/cr/i, '\r').replace(/lf/i, '\n') : setting;
  return delimiterOf(named.replaceAll('\\r', '\r').replaceAll('\\n', '\n'));
}

const DATE_TOKENS: [RegExp, string][] = [
  [/(?<=HH:?)mm|MI/gi, '%M'],
  [/YYYY/gi, '%Y'],
  [/YY/gi, '%y'],
  [/MMMM/g, '%B'],
  [/MMM|MON/g, '%b'],
  [/(?<!%)MM/gi, '%m'],
  [/DD/gi, '%d'],
  [/HH(24)?/gi, '%H'],
  [/SS/gi, '%S'],
];

/** Converts a `dateFormat` to strptime's notation, unless it is already written in it. */
export function strptimeFormatOf(setting: string): string {
  if (setting.includes('%')) return setting;
  return DATE_TOKENS.reduce((format, [token, directive]) => format.replace(token, directive), setting);
}

const TOKENS_OF_DIRECTIVES: Record<string, string> = { Y: 'YYYY', y: 'YY', B: 'MMMM', b: 'MMM', m: 'MM', d: 'DD' };

/** Writes a format of strptime as users write a `dateFormat`, if that notation has all its parts. */
export function dateFormatOf(format: string): string {
  const setting = format.replace(/%(.)/g, (directive, letter: string) => TOKENS_OF_DIRECTIVES[letter] ?? directive);
  return setting.includes('%') ? format : setting;
}

function isDelimiter(setting: string): boolean {
  const delimiter = delimiterOf(setting);
  return /^[^a-z\d\r\n\0]+$/i.test(delimiter) && new TextEncoder().encode(delimiter).length <= MAX_DELIMITER_BYTES;
}

function isRecordDelimiter(setting: string): boolean {
  return /^[^a-z\d\0]{1,8}$/i.test(recordDelimiterOf(setting));
}

function isDateFormat(setting: string): boolean {
  const format = strptimeFormatOf(setting);
  const onlyKnownParts = /^(%[YymbBdHIMSfpz]|[^%A-Za-z\0]|T)+$/;
  return [onlyKnownParts, /%[Yy]/, /%[mbB]/, /%d/].every((required) => required.test(format));
}

function isEncoding(label: string): boolean {
  try {
    return new TextDecoder(label).encoding !== '';
  } catch {
    return false;
  }
}

export const encodingSchema = z
  .string()
  .refine(isEncoding, 'must name an encoding, such as utf-8, windows-1252 or shift_jis');

const punctuationSchema = z.string().regex(/^[!-/:-@[-`{-~]?$/, 'must be one punctuation mark, or empty for none');

const xmlNameSchema = z.string().regex(/^[\p{L}_][\p{L}\d_.:-]*$/u, 'must be the name of an XML element');

/**
 * A connection has these settings for all its files, and `source.file` or `target.file` overrides them for one mapping.
 */
export const fileSettingsSchema = z.strictObject({
  format: z
    .enum(['delimited', 'parquet', 'json', 'jsonl', 'xml', 'xlsx', 'fixed'])
    .optional()
    .describe("By default from a source file's name; for a target, delimited"),
  extension: textSchema
    .regex(/^[^/\\]*$/, 'must not hold a slash')
    .optional()
    .describe('By default all that stand for the format; for a target, its usual one'),
  group: fileGroupSchema.optional().describe('Makes one table of the files whose names differ only by a pattern'),
  xml: z
    .strictObject({
      root: xmlNameSchema.optional().describe('The element around all rows'),
      row: xmlNameSchema.optional().describe('The element of one row'),
      column: xmlNameSchema.optional().describe('One element for all columns, with each one\'s name in its "name"'),
    })
    .optional(),
  sheet: textSchema.optional().describe('The sheet of a workbook that is read; by default each is a table'),
  range: z
    .string()
    .regex(
      /^(?=.)(\$?[A-Z]{1,3})?(\$?[1-9]\d*)?(:(?=.)(\$?[A-Z]{1,3})?(\$?[1-9]\d*)?)?$/i,
      'must be cells such as B3:F90, B3 or B:F',
    )
    .optional()
    .describe('The cells of a sheet that are read, with the header, such as B3:F90'),
  records: textSchema.optional().describe('In a JSON file, the path to the list of rows, such as data.items'),
  flatten: z.boolean().optional().describe('Reads the nested objects of JSON and XML as columns named a_b'),
  widths: z
    .array(z.int().min(1).max(1_000_000))
    .min(1)
    .optional()
    .describe('For reading fixed width: the characters of each column'),
  names: z.array(textSchema).optional().describe('For reading fixed width: a name for each of the widths'),
  quietSeconds: z
    .number()
    .min(0)
    .max(3600)
    .optional()
    .describe('How long a file must be unchanged before it is read; default 1 to 5'),
  delimiter: z
    .string()
    .refine(isDelimiter, `must be TAB, hex such as 0x1F, or up to ${MAX_DELIMITER_BYTES} bytes with no letter or digit`)
    .optional()
    .describe('By default worked out from the file'),
  recordDelimiter: z
    .string()
    .refine(isRecordDelimiter, 'must be LF, CRLF, CR, hex such as 0x1E, or up to 8 characters with no letter or digit')
    .optional()
    .describe('By default any line end is read'),
  quote: punctuationSchema.optional().describe('Default "'),
  escape: punctuationSchema.optional().describe('Stands before a quote inside quotes; by default the quote is doubled'),
  header: z.boolean().optional().describe('By default true, unless the first row looks like data'),
  skipRows: z.int().min(0).optional().describe('Lines above the header; by default worked out from the file'),
  skipLastRows: z
    .int()
    .min(0)
    .max(100_000)
    .optional()
    .describe('Lines below the last row; by default totals and footers are worked out from the file'),
  shortRows: z.enum(['fail', 'pad']).optional().describe('With pad, the fields that a row lacks at its end are NULL'),
  nullText: z
    .string()
    .regex(/^[^\r\n\0]*$/, 'must be one line')
    .optional()
    .describe('Unquoted, it is NULL, as an empty field is'),
  keepNullRows: z
    .boolean()
    .optional()
    .describe('Whether a row of only empty fields is read; by default it is skipped, with a warning'),
  keepJsonNull: z.boolean().optional().describe('Whether null in a JSON column of JSON Lines is a value, and not NULL'),
  encoding: encodingSchema.optional().describe('For files without a byte order mark; default utf-8'),
  replaceInvalid: z.boolean().optional().describe('Reads bytes that the encoding lacks as U+FFFD, instead of failing'),
  dateFormat: z
    .string()
    .refine(isDateFormat, 'must give day, month and year, as DD/MM/YYYY or %d/%m/%Y does')
    .optional()
    .describe('Such as DD/MM/YYYY; by default worked out for each column'),
  decimal: z.enum(['.', ',']).optional().describe('By default worked out for each column'),
  fileMode: z.enum(['parts', 'append']).optional().describe('Whether an appending run adds a file, or extends the one'),
  partitionBy: z
    .array(textSchema)
    .min(1)
    .optional()
    .describe('For a target: the columns whose values name key=value folders'),
  escapeFormulas: z
    .boolean()
    .optional()
    .describe("Puts ' before text that begins like a formula; default for delimited"),
});

export type FileSettings = z.infer<typeof fileSettingsSchema>;
export type FileFormat = NonNullable<FileSettings['format']>;

const USUAL_EXTENSIONS: Partial<Record<FileFormat, string>> = { delimited: 'csv', fixed: 'txt' };

/** Returns the extension of the files, with its leading dot. */
export function suffixOf({ format = 'delimited', extension }: FileSettings): string {
  return `.${(extension ?? USUAL_EXTENSIONS[format] ?? format).replace(/^\./, '')}`;
}
