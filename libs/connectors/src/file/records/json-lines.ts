import { type ParseErrorCode, printParseErrorCode, visit } from 'jsonc-parser';
import { showValue } from '#model';
import { type BadLine, MAX_NESTING } from '../reading/format-reader.js';
import { RowFinder, type TextRow } from '../reading/row-finder.js';
import type { FileRecord, RecordFormat } from './record-reader.js';

export const JSON_LINES: RecordFormat = {
  strings: 'date',
  hasOwnNull: true,
  async *records(text, { settings }) {
    const finder = new RowFinder({ delimiter: '\t', quote: '', escape: '' }, (settings.skipRows ?? 0) + 1);
    for await (const lines of finder.rowsOf(text)) yield lines.map(recordOrBadLine);
  },
};

class Problem extends Error {}

function recordOrBadLine({ line, text }: TextRow): FileRecord | BadLine {
  try {
    return recordOf(text);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { line, text, problem: error.message };
  }
}

/**
 * Parses one line. Values are kept as slices of its text, since `JSON.parse` and DuckDB would both
 * turn 0.1 into a double.
 */
function recordOf(text: string): FileRecord {
  if (!text.trimStart().startsWith('{')) throw new Problem('is not a JSON object; JSON Lines has one on each line');
  const record: FileRecord = new Map();
  let depth = 0;
  let name = '';
  let start = 0;
  const begin = (offset: number): void => {
    if (++depth > MAX_NESTING) throw new Problem(`is nested deeper than the limit of ${MAX_NESTING}`);
    if (depth === 2) start = offset;
  };
  const end = (offset: number): void => {
    if (--depth === 1) record.set(name, text.slice(start, offset + 1));
  };
  visit(
    text,
    {
      onObjectBegin: begin,
      onArrayBegin: begin,
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty(property) {
        if (depth === 1 && record.has((name = property))) throw new Problem(`has ${showValue(name)} twice`);
      },
      onLiteralValue(value: unknown, offset, length) {
        if (typeof value === 'string' && /\p{Surrogate}/u.test(value))
          throw new Problem('has half a character in a string');
        if (depth === 1) record.set(name, text.slice(offset, offset + length));
      },
      onError(code: ParseErrorCode, offset) {
        throw new Problem(`is not JSON at character ${offset + 1} (${printParseErrorCode(code)})`);
      },
    },
    { disallowComments: true },
  );
  return record;
}
