import type { Column, ValueLimits } from '#model';
import { BLOB_BYTES, INTEGER_BITS, type MysqlType, parseType, TEXT_BYTES } from './types.js';

/** The characters that each character set can store. MySQL's latin1 is Windows-1252. */
const REPERTOIRES: Record<string, string> = {
  ascii: '^[\\0-\\x7f]*$',
  latin1: '^[\\0-\\x7f\\xa0-\\xff\\x81\\x8d\\x8f\\x90\\x9d€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]*$',
  utf8: '^[\\0-\\uffff]*$',
  utf8mb3: '^[\\0-\\uffff]*$',
};

export function limitsOf({ native, type }: Column): ValueLimits {
  const parsed = parseType(native.name);
  const { base, size = 0, scale, unsigned } = parsed;
  const bits = base === 'bit' ? size : INTEGER_BITS[base];
  if (type.kind === 'boolean') return {};
  if (bits) return integerRange(bits, unsigned || base === 'bit');
  switch (base) {
    case 'decimal':
    case 'float':
    case 'double': {
      // A DOUBLE(7,2) rounds with no warning.
      const digits = base !== 'decimal' && scale !== undefined ? `-?\\d+(\\.\\d{0,${scale}}0*)?$` : '';
      return { finite: true, ...((unsigned || digits) && { pattern: `^${unsigned ? '(?!-)' : ''}${digits}` }) };
    }
    case 'year':
      return { pattern: '^(0|190[1-9]|19[1-9]\\d|20\\d\\d|21[0-4]\\d|215[0-5])$' };
    case 'date':
    case 'datetime':
      return { finite: true, min: '0001-01-01 00:00:00', max: '9999-12-31 23:59:59' };
    case 'timestamp':
      return { finite: true, min: '1970-01-01 00:00:01', max: '2038-01-19 03:14:07' };
    case 'time':
      // More digits would be rounded with no warning.
      return { pattern: `^-?([0-7]?\\d\\d|8[0-2]\\d|83[0-8]):[0-5]\\d:[0-5]\\d(\\.\\d{0,${size}}0*)?$` };
    case 'binary':
      // A shorter value would be padded.
      return { pattern: `^\\\\x[\\da-fA-F]{${size * 2}}$` };
    case 'json':
      return { binaryJsonNumbers: true };
    case 'varbinary':
      return { maxBytes: size };
    case 'enum':
    case 'set':
      return { pattern: membersPattern(parsed) };
    default:
      return textLimits(parsed);
  }
}

function integerRange(bits: number, unsigned: boolean): ValueLimits {
  const count = 2n ** BigInt(bits);
  const min = unsigned ? 0n : -count / 2n;
  return { min: String(min), max: String(min + count - 1n) };
}

/**
 * Matches only the exact members. MySQL would also accept a member's number or another letter case,
 * and store a different text.
 */
function membersPattern({ base, members }: MysqlType): string {
  const member = `(${members.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')})`;
  return base === 'enum' ? `^${member}$` : `^(${member}(,${member})*)?$`;
}

function textLimits({ base, collation = 'utf8mb4' }: MysqlType): ValueLimits {
  const [characterSet = ''] = collation.split('_');
  const pattern = REPERTOIRES[characterSet];
  const maxBytes = BLOB_BYTES[base] ?? (characterSet.startsWith('utf8') ? TEXT_BYTES[base] : undefined);
  return { ...(pattern ? { pattern } : {}), ...(maxBytes ? { maxBytes } : {}) };
}
