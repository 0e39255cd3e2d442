import { type FileSettings, strptimeFormatOf } from '#model';
import type { Dialect } from '#sql';
import { literalPattern } from '../literal-pattern.js';
import type { ValueFormat } from './value-format.js';

// These patterns exclude year 0, hour 24, leap seconds and a seventh fractional digit, since DuckDB
// would change such values.
const YEAR = '([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])';
const HOUR = '([01]?[0-9]|2[0-3])';
const SIXTY = '[0-5][0-9]';
const ISO_DATE = `${YEAR}-[0-9]{2}-[0-9]{2}`;
const ISO_TIME = `[T ]${HOUR}:${SIXTY}(:${SIXTY}([.][0-9]{1,6}0{0,3})?)?`;
const OFFSET = `[+-][01][0-9](:?${SIXTY})?`;

const DIRECTIVES: Record<string, string> = {
  Y: YEAR,
  y: '[0-9]{2}',
  m: '[0-9]{1,2}',
  b: '[A-Za-z]{3}',
  B: '[A-Za-z]{3,9}',
  d: '[0-9]{1,2}',
  H: HOUR,
  I: '[0-9]{1,2}',
  M: SIXTY,
  S: SIXTY,
  f: '[0-9]{1,6}',
  p: '[AaPp][Mm]',
  z: `(Z|${OFFSET})`,
};

const TIMES = ['', ' %H:%M', ' %H:%M:%S', ' %H:%M:%S.%f', ' %I:%M %p', ' %I:%M:%S %p'];
const NUMERIC_FORMATS = ['%Y/%m/%d', '%d/%m/%Y', '%m/%d/%Y'].flatMap((format) =>
  ['/', '-', '.'].map((separator) => format.replaceAll('/', separator)),
);
const WORDED_FORMATS = ['%d %b %Y', '%d-%b-%Y', '%d %B %Y', '%b %d, %Y', '%B %d, %Y', '%b %d %Y', '%B %d %Y'];

export const ISO_FORMATS: ValueFormat[] = [
  dateValueFormat(`${ISO_DATE}(${ISO_TIME})?`, (text) => `TRY_CAST(${text} AS TIMESTAMP)`, undefined),
  dateValueFormat(
    `${ISO_DATE}${ISO_TIME}(Z| UTC| ?${OFFSET})`,
    (text) => `TRY_CAST(replace(replace(${text}, ' +', '+'), ' -', '-') AS TIMESTAMPTZ)`,
    'TIMESTAMPTZ',
  ),
];

/** The format that `dateFormat` names, or else the common formats other than ISO 8601. */
export function otherDateFormats(dialect: Dialect, { dateFormat }: FileSettings): ValueFormat[] {
  if (dateFormat !== undefined) return [fromFormat(dialect, strptimeFormatOf(dateFormat))];
  // Dates with a two-digit year stay text: their century and order are unknown, and 1.2.10 is more
  // likely a version.
  const shortYear = '[0-9]{1,2}(/[0-9]{1,2}/|-[A-Za-z]{3}-)[0-9]{2}|[0-3][0-9][.-][0-3][0-9][.-][0-9]{2}';
  return [
    ...[...NUMERIC_FORMATS, ...WORDED_FORMATS].map((format) => fromFormat(dialect, format)),
    { kind: 'date', pattern: `(${shortYear})( [0-9:]+( [AP]M)?)?`, measures: () => [], typeOf: () => undefined },
  ];
}

function fromFormat(dialect: Dialect, format: string): ValueFormat {
  const hasTime = /%[HI]/.test(format);
  const formats = hasTime ? [format] : TIMES.map((time) => format + time);
  const patterns = formats.map((each) =>
    literalPattern(each)
      // With dots, month and day need two digits, since 2024.1.5 is more likely a version.
      .replace('%Y\\.%m\\.%d', '%Y\\.[0-9]{2}\\.[0-9]{2}')
      .replace(/%(.)/g, (_, directive: string) => DIRECTIVES[directive] ?? ''),
  );
  const list = formats.map((each) => dialect.literal(each)).join(', ');
  const type = format.includes('%z') ? 'TIMESTAMPTZ' : 'TIMESTAMP';
  return dateValueFormat(
    patterns.join('|'),
    (text) => `try_strptime(${text}, [${list}])`,
    hasTime ? type : undefined,
    format,
  );
}

/**
 * Without a `fixedType`, the column is a timestamp if any value has a time, and otherwise a date.
 */
function dateValueFormat(
  pattern: string,
  parse: (text: string) => string,
  fixedType: string | undefined,
  dateFormat?: string,
): ValueFormat {
  return {
    kind: 'date',
    pattern,
    measures: (text) => [`count(${text}) = count(${parse(text)})`, `bool_or(contains(${text}, ':'))`],
    typeOf([allExist, hasTime]) {
      const type = fixedType ?? (hasTime === 'true' ? 'TIMESTAMP' : 'DATE');
      if (allExist !== 'true') return undefined;
      return {
        convert: (text) => `CAST(${parse(text)} AS ${type})`,
        unambiguous: pattern.startsWith(ISO_DATE),
        dateFormat,
      };
    },
  };
}
