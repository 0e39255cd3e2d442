import { writeFile } from 'node:fs/promises';
import type { Dialect } from '#sql';
import { fieldName } from './format-reader.js';
import type { Punctuation } from './row-finder.js';

const MIN_BUFFER_BYTES = 2 * 1024 * 1024;

export interface NumberedRow {
  /** The row's number in its file, counted from 1. */
  record: number;
  text: string;
}

/**
 * A scratch file of checked rows, in the one form that DuckDB always reads correctly: UTF-8 with LF
 * line ends.
 */
export class RowFile {
  private longestRow = 0;

  constructor(
    private readonly path: string,
    private readonly punctuation: Punctuation,
  ) {}

  async append(file: number, batches: AsyncIterable<NumberedRow[]> | NumberedRow[][]): Promise<void> {
    await writeFile(this.path, this.framed(file, batches), { flag: 'a' });
  }

  /**
   * A subquery with `_file`, `_record` and a text column for each field. With `padded`, rows may
   * lack trailing fields.
   */
  relation(dialect: Dialect, width: number, { nullText, padded }: { nullText?: string; padded?: true } = {}): string {
    const { delimiter, quote, escape } = this.punctuation;
    const fields = Array.from({ length: width }, (_, index) => `, ${fieldName(index)}: 'VARCHAR'`);
    // A character takes up to three bytes, and the default buffer of 32 MB for each thread is mostly waste.
    const bufferBytes = Math.max(this.longestRow * 3 + 1024, MIN_BUFFER_BYTES);
    const options = Object.entries({
      columns: `{_file: 'VARCHAR', _record: 'VARCHAR'${fields.join('')}}`,
      delim: dialect.literal(delimiter),
      quote: dialect.literal(quote),
      escape: dialect.literal(escape),
      nullstr: nullText ? `['', ${dialect.literal(nullText)}]` : "''",
      allow_quoted_nulls: nullText === '',
      null_padding: padded === true,
      new_line: "'\\n'",
      header: false,
      auto_detect: false,
      max_line_size: bufferBytes,
      buffer_size: bufferBytes,
    }).map((option) => option.join(' = '));
    // If `nullText` is a number, DuckDB also reads that file or record number as NULL, so it is
    // restored.
    const number = (name: string): string =>
      `CAST(coalesce(${name}, ${dialect.literal(nullText ?? null)}) AS BIGINT) AS ${name}`;
    return `(SELECT * REPLACE (${number('_file')}, ${number('_record')}) FROM read_csv(${dialect.literal(this.path)}, ${options.join(', ')}))`;
  }

  private async *framed(file: number, batches: AsyncIterable<NumberedRow[]> | NumberedRow[][]): AsyncGenerator<string> {
    const { delimiter } = this.punctuation;
    for await (const rows of batches) {
      let framed = '';
      for (const { record, text } of rows) {
        this.longestRow = Math.max(this.longestRow, text.length);
        framed += `${file}${delimiter}${record}${delimiter}${text}\n`;
      }
      yield framed;
    }
  }
}
