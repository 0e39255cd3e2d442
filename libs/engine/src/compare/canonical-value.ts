import { type ColumnType, fitNumber, fitValue } from '#model';

const JSON_TOKEN = /"(?:[^"\\]+|\\.)*"|-?\d[\d.e+-]*/gi;
const ANY_NUMBER: ColumnType = { kind: 'decimal', digits: { precision: 1000, scale: 500 } };

/** Gives all text forms of one value of this type the same text. */
export function canonicalValue(text: string, type: ColumnType): string {
  switch (type.kind) {
    case 'float': {
      const number = type.bits === 32 ? Math.fround(Number(text)) : Number(text);
      return Object.is(number, -0) ? '-0' : String(number);
    }
    case 'json':
      return canonicalJson(text);
    default:
      return fitValue(text, type, type.kind === 'decimal' ? ANY_NUMBER : type, {}) ?? text;
  }
}

/** Removes spaces and sorts the members. Numbers become tagged strings first, so that they keep every digit. */
function canonicalJson(text: string): string {
  const tagged = text.replace(JSON_TOKEN, (token) =>
    token.startsWith('"') ? `"s${token.slice(1)}` : `"n${fitNumber(token, ANY_NUMBER, {}) ?? token}"`,
  );
  return JSON.stringify(JSON.parse(tagged), (_, value: unknown) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}
