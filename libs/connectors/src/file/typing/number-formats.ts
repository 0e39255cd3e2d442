import type { FileSettings } from '#model';
import type { ValueFormat } from './value-format.js';

const MAX_DIGITS = 38;
/**
 * BIGINT has this many digits, so a column may hold integers in one run and fractions in the next.
 */
const MIN_WHOLE_DIGITS = 19;
const MIN_SCALE = 2;
const SPARE_WHOLE_DIGITS = 6;

// Values with a plus sign, a leading zero, an exponent or "-0" do not match: a number would lose
// those, and they matter in a code.
const WHOLE = '0|-?[1-9][0-9]*';

const INTEGER: ValueFormat = {
  kind: 'number',
  pattern: WHOLE,
  measures: (text) => [`max(strlen(${text}))`, `count(${text}) = count(TRY_CAST(${text} AS BIGINT))`],
  typeOf([length, fitsBigint]) {
    const type = fitsBigint === 'true' ? 'BIGINT' : decimalType(Number(length), 0);
    return type === undefined ? undefined : { convert: (text) => `CAST(${text} AS ${type})`, unambiguous: true };
  },
};

/**
 * The formats of numbers. Plain integers come first, since no other format needs to be tried if
 * they fit.
 */
export function numberFormats({ decimal }: FileSettings): ValueFormat[] {
  const marks = decimal ? [decimal] : (['.', ','] as const);
  return [
    INTEGER,
    ...marks.flatMap((mark) => [withFraction(mark, false), withFraction(mark, true)]),
    ...(decimal === ',' ? [] : [withExponent('e[+-]|E-')]),
  ];
}

export const JSON_NUMBER_FORMATS: ValueFormat[] = [INTEGER, withFraction('.', false), withExponent('[eE][+-]?')];

/**
 * Numbers with an exponent become doubles, if every value keeps its digits. `mark` limits the
 * exponent's form, since in a text file 12E3 may be a code, and 1.2E+15 an id that Excel has
 * shortened.
 */
function withExponent(mark: string): ValueFormat {
  const digitsOf = (text: string): string => `trim(regexp_replace(${text}, '[eE].*|[^0-9]', '', 'g'), '0')`;
  return {
    kind: 'number',
    pattern: `(${WHOLE}|-0)([.][0-9]+)?((${mark})[0-9]+)?`,
    measures: (text) => [
      `bool_or(contains(lower(${text}), 'e'))`,
      `count(${text}) = count_if(${digitsOf(text)} = ${digitsOf(`CAST(TRY_CAST(${text} AS DOUBLE) AS VARCHAR)`)})`,
    ],
    typeOf: (measured) =>
      measured.every((holds) => holds === 'true')
        ? { convert: (text) => `CAST(${text} AS DOUBLE)`, unambiguous: true }
        : undefined,
  };
}

function withFraction(mark: '.' | ',', grouped: boolean): ValueFormat {
  const separator = `[${mark === '.' ? ',' : '.'} '\u2019\u00a0\u202f]`;
  const whole = grouped ? `${WHOLE}|-?[1-9][0-9]{0,2}(${separator}[0-9]{3})+` : WHOLE;
  const plain = (text: string): string => {
    const digits = grouped ? `regexp_replace(${text}, '[^0-9${mark}-]', '', 'g')` : text;
    return mark === ',' ? `replace(${digits}, ',', '.')` : digits;
  };
  return {
    kind: 'number',
    pattern: `${whole}|(${whole}|-0|-?)[${mark}][0-9]+`,
    measures: (text) => [
      `max(strpos(${plain(text)} || '.', '.') - 1)`,
      `max(strlen(${text}) - strlen(split_part(${text}, '${mark}', 1)) - 1)`,
    ],
    typeOf([wholeDigits, fractionDigits]) {
      const scale = Math.max(Number(fractionDigits), 0);
      const type =
        scale === 0 && Number(wholeDigits) < MIN_WHOLE_DIGITS ? 'BIGINT' : decimalType(Number(wholeDigits), scale);
      if (type === undefined) return undefined;
      return {
        convert: (text) => `CAST(${plain(text)} AS ${type})`,
        decimalMark: mark,
        // Three digits after the mark may be a group of thousands.
        unambiguous: scale !== 0 && scale !== 3,
        // Groups with no fraction anywhere may be an address, a telephone number or a list.
        doubtful: scale === 0,
      };
    },
  };
}

/**
 * Chooses a decimal type with room to grow. It stays below the maximum precision if it can, so that
 * a target can widen the scale later.
 */
function decimalType(wholeDigits: number, fractionDigits: number): string | undefined {
  if (wholeDigits + fractionDigits > MAX_DIGITS) return undefined;
  const scale = fractionDigits === 0 ? 0 : Math.min(Math.max(fractionDigits, MIN_SCALE), MAX_DIGITS - wholeDigits);
  const whole = wholeDigits > MIN_WHOLE_DIGITS ? wholeDigits + SPARE_WHOLE_DIGITS : MIN_WHOLE_DIGITS;
  return `DECIMAL(${Math.min(whole + scale, MAX_DIGITS)},${scale})`;
}
