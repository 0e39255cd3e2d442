import { digitsOf as sizeOf } from '#model';
import type { Typed, ValueFormat } from './value-format.js';
import { type DecimalMark, MINUS_SIGNS, parseNumber, type WrittenNumber } from './written-number.js';

const MAX_DIGITS = 38;
/** BIGINT has this many digits, so a column may hold integers in one run and fractions in the next. */
const MIN_WHOLE_DIGITS = 19;
const MIN_SCALE = 2;
const SPARE_WHOLE_DIGITS = 6;
/** A double keeps any number of this many digits. */
const DOUBLE_DIGITS = 15;
/** Registries write telephone numbers as +1.4155550100. */
const PHONE_DIGITS = 7;

const SHORT_INTEGER = /^(?:0|-?[1-9]\d{0,14})$/;
/** In a text file, 12E3 may be a code, and 1.2E+15 an id that Excel has shortened. */
const SURE_EXPONENT = /^(?:e[+-]|E-|E\+0\d$)/;
const WRITTEN_WITH_POINTS = /^(?:(?:US)?\$|[£¥￥円])$/;

/** Numbers with one decimal mark. */
export class NumberFormat implements ValueFormat {
  readonly kind = 'number';
  /** A minus sign counts as a digit. */
  private wholeDigits = 0;
  private scale = 0;
  private fitsBigint = true;
  private fitsDouble = true;
  private hasExponent = false;
  private hasCapitalExponent = false;
  /** Whether each value has two decimals, and whether one of them makes no sense as a pair of numbers. */
  private hasCents = true;
  private hasOddPair = false;
  private hasShortGroup = false;
  private readonly signs = new Set<string>();
  private readonly currencies = new Set<string>();
  private readonly separators = new Set<string>();
  private readonly separatorCounts = new Set<number>();

  constructor(
    readonly spelling: DecimalMark,
    private readonly isJson = false,
    /** Whether the target has the column as numbers. It may be a decimal, which a double could not widen. */
    private readonly isLoaded = false,
  ) {}

  accepts(text: string): boolean {
    if (SHORT_INTEGER.test(text)) {
      this.wholeDigits = Math.max(this.wholeDigits, text.length);
      this.separatorCounts.add(0);
      if (text[0] === '-') this.signs.add('-');
      return true;
    }
    // A number would lose the sign of "-0", which matters in a code.
    const number = text === '-0' && !this.isJson ? undefined : parseNumber(text, this.spelling);
    if (!number) return false;
    if (number.exponent && (this.spelling === ',' || !(this.isJson || SURE_EXPONENT.test(number.exponent)))) {
      return false;
    }
    this.note(number, text);
    return true;
  }

  typed(): Typed | undefined {
    const { spelling: mark, scale, signs, currencies, separators } = this;
    const [currency] = currencies;
    const hasOtherSigns = [...signs].some((sign) => sign !== '-' && sign !== '+');
    const isDecorated = hasOtherSigns || currency !== undefined;
    const type = scale === 0 && this.fitsBigint ? 'BIGINT' : decimalType(this.wholeDigits, scale);
    if (this.hasExponent) {
      if (isDecorated || separators.size > 0) return undefined;
      const dropsCharacters = signs.has('+') || this.hasCapitalExponent;
      // Where 1.2E+15 may be an id that Excel has shortened, it is never taken for an exact number.
      const mayBeExact = this.isJson ? this.isLoaded || !this.fitsDouble : this.isLoaded && !this.hasCapitalExponent;
      if (type !== undefined && mayBeExact) {
        return { type, convert: (text) => `CAST(${text} AS ${type})`, notation: { kind: 'other' }, dropsCharacters };
      }
      if (!this.fitsDouble) return undefined;
      return { type: 'DOUBLE', convert: (text) => `CAST(${text} AS DOUBLE)`, dropsCharacters };
    }
    if (type === undefined) return undefined;
    const digitsOf = (text: string): string => {
      const bare = currency === undefined ? text : `replace(${text}, '${currency}', '')`;
      const unsigned = `regexp_replace(${bare}, '[^0-9${mark}]', '', 'g')`;
      const signed = `CASE WHEN regexp_matches(${text}, '[(${MINUS_SIGNS}]') THEN '-' ELSE '' END || ${unsigned}`;
      const digits = isDecorated || separators.size > 0 ? signed : text;
      return mark === ',' && scale > 0 ? `replace(${digits}, ',', '.')` : digits;
    };
    const [separator] = separators;
    const hasPlus = signs.has('+');
    const isStandard = separator === undefined && !hasPlus && (mark === '.' || scale === 0);
    const isMarkCertain = mark === '.' && currency !== undefined && WRITTEN_WITH_POINTS.test(currency);
    return {
      type,
      convert: (text) => `CAST(${digitsOf(text)} AS ${type})`,
      notation: isDecorated ? { kind: 'other' } : isStandard ? undefined : { kind: 'number', mark, separator, hasPlus },
      decimalMark: scale > 0 || separator !== undefined ? mark : undefined,
      doubt: this.doubt(),
      isMarkCertain,
      areAmounts: this.hasCents && this.hasOddPair,
      dropsCharacters: isDecorated || hasPlus || (scale === 0 && separator !== undefined),
    };
  }

  private note(number: WrittenNumber, text: string): void {
    const { whole, fraction, exponent, separator, separators, sign, isNegative, currency } = number;
    const size = exponent
      ? (sizeOf(text) ?? { whole: Infinity, scale: Infinity })
      : { whole: whole.length, scale: fraction.length };
    // DuckDB reads the digits before it applies an exponent, so they must fit as they are written too.
    size.whole = Math.max(size.whole, whole.length);
    this.wholeDigits = Math.max(this.wholeDigits, size.whole + Number(isNegative));
    this.scale = Math.max(this.scale, size.scale);
    this.separatorCounts.add(separators);
    if (sign) this.signs.add(sign);
    if (currency) this.currencies.add(currency);
    if (separator) this.separators.add(separator);
    if (separator && whole.length % 3 !== 0) this.hasShortGroup = true;
    if (exponent) this.hasExponent = true;
    if (exponent?.startsWith('E+')) this.hasCapitalExponent = true;
    this.hasCents &&= fraction.length === 2;
    this.hasOddPair ||= this.hasCents && (isNegative || fraction[0] === '0' || Number(whole) > Number(fraction));
    if (size.whole >= MIN_WHOLE_DIGITS && this.fitsBigint) {
      this.fitsBigint = !exponent && BigInt(whole) < 2n ** 63n + BigInt(isNegative);
    }
    if (this.fitsDouble && (exponent || whole.length + fraction.length > DOUBLE_DIGITS)) {
      this.fitsDouble = significantDigitsOf(String(Number(text))) === significantDigitsOf(text);
    }
  }

  private doubt(): Typed['doubt'] {
    const { scale, signs, currencies, separators } = this;
    if (currencies.size > 1) return 'currencies';
    const isOnlyPlus = signs.size === 1 && [...signs].every((sign) => sign[0] === '+');
    const hasSymbol = [...currencies].some((currency) => /\p{Sc}|円/u.test(currency));
    if (hasSymbol) return undefined;
    if (isOnlyPlus && (scale === 0 || scale >= PHONE_DIGITS)) return 'code';
    if (scale > 0) return undefined;
    // With no fraction anywhere, "(1)" may be a footnote, "CAD 101" a course, and groups an address or a list.
    const hasWeakSign = [...signs].some((sign) => sign === '(' || sign.length > 1);
    const areThousands = this.hasShortGroup && this.separatorCounts.size > 1;
    const isDoubtful = separators.size > 0 ? !areThousands : hasWeakSign || currencies.size > 0;
    return isDoubtful ? 'list' : undefined;
  }
}

function significantDigitsOf(text: string): string {
  return text.replace(/[eE].*|\D/g, '').replace(/^0+|0+$/g, '');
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
