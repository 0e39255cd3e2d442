import { type FileSettings, MillraceError, recordDelimiterOf } from '#model';
import { ConvertingReader, csvField } from '../reading/converting-reader.js';
import type { FileBytes } from '../reading/file-bytes.js';
import { FileText, HEAD_LENGTH } from '../reading/file-text.js';
import type { BadLine, FileOutline, Workspace } from '../reading/format-reader.js';
import { RowFinder, type TextRow } from '../reading/row-finder.js';

/** Reads text in which each column takes a set number of characters. The spaces around a value are padding. */
export class FixedReader extends ConvertingReader {
  constructor(workspace: Workspace) {
    const { names, header, skipRows } = workspace.settings;
    // With `names`, the lines above the rows are dropped here, and a header of those names takes their place.
    super(workspace, names ? { header: true, skipRows: 0 } : { header, skipRows });
  }

  async add(bytes: FileBytes, number: number): Promise<FileOutline> {
    const { settings } = this.workspace;
    const { widths, names } = settings;
    if (!widths) throw await this.lackOfWidths(bytes);
    if (names && names.length !== widths.length) {
      throw new MillraceError('invalid_config', `"names" has ${names.length} names for ${widths.length} "widths"`);
    }
    const reported = new Set<number>();
    const onBadLine = async (bad: BadLine): Promise<void> => {
      if (!reported.has(bad.line)) await this.workspace.onBadLine(bytes, bad);
      reported.add(bad.line);
    };
    const open = (): AsyncIterable<Uint8Array> => asCsv(new FileText(bytes, settings), widths, settings, onBadLine);
    const outline = await this.delimited.add({ file: bytes.file, open }, number);
    return { ...outline, layout: { headerLine: outline.layout?.headerLine } };
  }

  /** Gaps also occur inside values, so the widths that they suggest are only shown. */
  private async lackOfWidths(bytes: FileBytes): Promise<MillraceError> {
    const text = new FileText(bytes, this.workspace.settings);
    const head = await text.peek(HEAD_LENGTH).finally(() => text.close());
    const used: string[] = [];
    for (const line of head.split(/\r\n?|\n/).slice(this.workspace.settings.skipRows, 1000)) {
      for (const [at, character] of [...line].entries()) used[at] = character === ' ' ? (used[at] ?? ' ') : 'x';
    }
    const widths = (used.join('').match(/ *x+ */g) ?? []).map(({ length }) => length);
    const hint =
      widths.length > 1 && widths.length <= 100 ? `; the gaps in its lines suggest [${widths.join(', ')}]` : '';
    return new MillraceError('invalid_config', `a fixed-width file needs "widths", one for each column${hint}`);
  }
}

async function* asCsv(
  text: FileText,
  widths: number[],
  { names, header, skipRows = 0, recordDelimiter }: FileSettings,
  onBadLine: (bad: BadLine) => Promise<void>,
): AsyncGenerator<Uint8Array> {
  const rowEnd = recordDelimiter && recordDelimiterOf(recordDelimiter);
  const punctuation = {
    delimiter: ' ',
    quote: '',
    escape: '',
    rowEnd: /^\r?\n?$/.test(rowEnd ?? '') ? undefined : rowEnd,
  };
  const total = widths.reduce((sum, width) => sum + width);
  const firstLine = skipRows + (names && header ? 2 : 1);
  // Many writers drop the spaces at the end of a line. If all the others have them, a short last line was cut off.
  let [lastLine, isPadded] = [0, true];
  const finder = new RowFinder(punctuation, firstLine);
  async function* batches(): AsyncGenerator<[rows: TextRow[], hasNoEnd: boolean]> {
    for await (const piece of text) yield [finder.push(piece), false];
    yield [finder.end(), true];
  }
  if (names) yield Buffer.from(`${names.map(csvField).join()}\n`);
  try {
    for await (const [rows, hasNoEnd] of batches()) {
      let csv = '';
      for (const { text: line, line: number } of rows.filter(({ blank }) => !blank)) {
        const characters = /[\ud800-\udbff]/.test(line) ? [...line] : line;
        const slice = (start: number, end?: number): string => [characters.slice(start, end)].flat().join('').trim();
        const isCut = hasNoEnd && lastLine > 0 && isPadded && characters.length < total;
        const problem = slice(total) ? `is longer than the ${total} characters of "widths"` : isCut && 'is cut short';
        isPadded &&= characters.length >= total;
        if (problem) await onBadLine({ line: number, text: line, problem });
        if (problem || /^[-= ]*--[-= ]*$/.test(line)) continue;
        let start = 0;
        const fields = widths.map((width) => csvField(slice(start, (start += width))));
        csv += `${'\n'.repeat(names ? 0 : number - lastLine - 1)}${fields.join()}\n`;
        lastLine = number;
      }
      yield Buffer.from(csv);
    }
  } finally {
    await text.close();
  }
}
