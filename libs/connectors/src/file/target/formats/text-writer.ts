import { createWriteStream } from 'node:fs';
import { open, rename } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { type FileSettings, showValue } from '#model';
import type { Fields } from '#staging';
import type { FileColumn } from '#kits/files/manifests/manifest';
import type { FilledColumn } from '../file-columns.js';
import { cannotExtend, type FormatWriter, rowsToText, type WriteJob } from './format-writer.js';
import { TextEncoding } from './text-encoding.js';

/** A format in which a file is a head, its rows and a tail. */
export interface TextLayout {
  head: string;
  row(values: Fields): string;
  rowEnd: string;
  tail?: string;
  /**
   * For formats that identify values by position: what must stay the same about a column while a
   * file is extended.
   */
  place?(column: FileColumn): string;
  warnings?(): string[];
}

export function textWriter(columns: FilledColumn[], settings: FileSettings, layout: TextLayout): FormatWriter {
  const encoding = new TextEncoding(settings);
  const rowToText = (values: Fields): string => layout.row(values) + layout.rowEnd;
  return {
    async write(job) {
      const start = job.earlier
        ? await reopen(job.earlier, columns, layout, encoding)
        : encoding.byteOrderMark + layout.head;
      if (job.earlier) await rename(job.earlier.path, job.path);
      async function* bytes(): AsyncGenerator<Uint8Array> {
        yield encoding.encode(start);
        for await (const text of rowsToText(job, columns, rowToText)) yield encoding.encode(text);
        yield encoding.encode(layout.tail ?? '');
      }
      await pipeline(bytes, createWriteStream(job.path, { flags: 'a' }));
      return [...(layout.warnings?.() ?? []), ...encoding.warnings()];
    },
  };
}

/**
 * Checks that rows can be appended to the file, cuts off its tail, and returns the text that must
 * precede them.
 */
async function reopen(
  earlier: NonNullable<WriteJob['earlier']>,
  columns: FileColumn[],
  layout: TextLayout,
  encoding: TextEncoding,
): Promise<string> {
  const placesOf = (all: FileColumn[]): string =>
    all
      .map((column) => layout.place?.(column) ?? '')
      .join(' ')
      .trim();
  if (earlier.columns && placesOf(earlier.columns) !== placesOf(columns)) {
    throw cannotExtend(`its columns are ${placesOf(earlier.columns)}, and the new ones ${placesOf(columns)}`);
  }
  const file = await open(earlier.path, 'r+');
  try {
    const { size } = await file.stat();
    if (size === 0) return encoding.byteOrderMark + layout.head;
    const has = async (text: string, where: 'start' | 'end'): Promise<boolean> => {
      const wanted = encoding.encode(text);
      const at = where === 'start' ? 0 : Math.max(size - wanted.length, 0);
      const { buffer, bytesRead } = await file.read(Buffer.alloc(wanted.length), 0, wanted.length, at);
      return bytesRead === wanted.length && buffer.equals(wanted);
    };
    const { head, tail, rowEnd } = layout;
    if (!(await has(encoding.byteOrderMark + head, 'start')))
      throw cannotExtend(`it does not begin with ${showValue(head)}`);
    if (tail === undefined) return (await has(rowEnd, 'end')) ? '' : rowEnd;
    if (!(await has(tail, 'end'))) throw cannotExtend(`it does not end with ${showValue(tail)}`);
    await file.truncate(size - encoding.encode(tail).length);
    return '';
  } finally {
    await file.close();
  }
}
