import { type Column, isNumber, itemAt, MillraceError, showValue, withoutExponent } from '#model';
import { valueToText } from '#kits/http/value-to-text';
import type { SalesforceApi } from '../api.js';

/** The longest URL-encoded list of keys, so that the query fits into a URL. */
const LONGEST_LIST = 8000;
const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t', '\f': '\\f' };

/** Looks up the Ids of the records with these External IDs, since Bulk API deletes only by Id. */
export async function* idsOf(
  api: SalesforceApi,
  object: string,
  key: Column,
  rows: AsyncIterable<string[]>,
  onMissing: () => void,
): AsyncGenerator<string[]> {
  const canonical = (text: string): string => (isNumber(key.type) ? (withoutExponent(`${text}e0`) ?? text) : text);
  async function* find(values: string[]): AsyncGenerator<string[]> {
    const list = values.map((value) => literal(value, key)).join(', ');
    const soql = `SELECT Id, ${key.name} FROM ${object} WHERE ${key.name} IN (${list})`;
    const [wanted, missing] = [new Set(values), new Set(values)];
    for await (const { records } of api.query({ operation: 'query', soql })) {
      for (const record of records) {
        // SOQL ignores letter case, but keys must match exactly.
        const value = canonical(valueToText(record[key.name], key) ?? '');
        if (wanted.has(value)) yield [String(record.Id)];
        missing.delete(value);
      }
    }
    missing.forEach(onMissing);
  }

  let [values, length] = [[] as string[], 0];
  for await (const row of rows) {
    const value = canonical(itemAt(row, 0));
    values.push(value);
    length += new URLSearchParams({ q: literal(value, key) }).toString().length + 2;
    if (length < LONGEST_LIST) continue;
    yield* find(values);
    [values, length] = [[], 0];
  }
  if (values.length > 0) yield* find(values);
}

function literal(value: string, { name, type }: Column): string {
  if (!isNumber(type)) return `'${value.replace(/['"\\\n\r\t\f]/g, (mark) => ESCAPES[mark] ?? `\\${mark}`)}'`;
  if (/^-?\d+(\.\d+)?$/.test(value)) return value;
  throw new MillraceError('bad_value', `column "${name}": the value ${showValue(value)} is not a number`);
}
