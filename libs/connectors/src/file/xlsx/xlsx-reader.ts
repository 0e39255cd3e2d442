import { createReadStream } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findByName, MillraceError } from '#model';
import { dateSyntaxes } from '#kits/values/date-formats';
import { ConvertingReader, csvField } from '../reading/converting-reader.js';
import type { FileBytes } from '../reading/file-bytes.js';
import type { FileOutline, Typing, TypingHints, Workspace } from '../reading/format-reader.js';
import { addressOf, type CellRange, parseRange } from './cell-range.js';
import type { SharedStrings } from './shared-strings.js';
import { SheetCells, type SheetRow } from './sheet-cells.js';
import { type Sheet, Workbook } from './workbook.js';
import { parsePart } from './xml-parts.js';

/** Reads one sheet of each workbook. */
export class XlsxReader extends ConvertingReader {
  private readonly range: CellRange;
  /** The names of the columns that have a typed cell, and of those in which a text looks like a number. */
  private readonly typed = new Set<string>();
  private readonly lookingTyped = new Set<string>();

  constructor(workspace: Workspace) {
    const { range, skipRows } = workspace.settings;
    const parsed = parseRange(range ?? '');
    // Lines keep the numbers of their rows, so a range that names its first row begins after that many lines.
    const skipped = /^[^:]*\d/.test(range ?? '') ? parsed.top - 1 + (skipRows ?? 0) : skipRows;
    super(workspace, { decimal: '.', skipRows: skipped });
    this.range = parsed;
  }

  async add(bytes: FileBytes, number: number): Promise<FileOutline> {
    // The rows wait in a file, since the sheet's width and its merged cells are known only at its end.
    const path = join(this.workspace.folder, 'sheet');
    const cells = await Workbook.use(bytes, async (workbook) => {
      const sheet = await this.sheetOf(workbook, bytes.file.sheet ?? this.workspace.settings.sheet);
      return sheet && workbook.withStrings((strings) => this.writeRows(workbook, sheet, strings, path));
    });
    if (!cells) return { names: [], rows: 0, warnings: [] };
    const merged = new MergedCells(cells, this.range);
    const outline = await this.delimited.add(
      { file: bytes.file, open: () => asCsv(path, cells.width, merged) },
      number,
    );
    await rm(path);
    for (const [index, name] of outline.names.entries()) {
      if (cells.hasTyped[index]) this.typed.add(name.toLowerCase());
      if (cells.looksTyped[index]) this.lookingTyped.add(name.toLowerCase());
    }
    const { count, first } = cells.errors;
    const others = count > 1 ? ` and ${count - 1} more cells hold errors, and were` : ' holds an error, and was';
    if (count > 0) outline.warnings.push(`cell ${first}${others} read as NULL`);
    if (merged.firstNumber) {
      outline.warnings.push(`the number in the merged cell ${merged.firstNumber} was given to each of its rows`);
    }
    return { ...outline, layout: { headerLine: outline.layout?.headerLine } };
  }

  /** A column of only text cells stays text, even if all of them are digits: that is how a sheet keeps a code. */
  override typesOf(names: string[], leftOut: number[], hints: TypingHints): Promise<Typing> {
    const isText = (name: string): boolean => this.lookingTyped.has(name) && !this.typed.has(name);
    const keepsText = (name: string): boolean => isText(name.toLowerCase()) || hints.keepsText(name);
    return super.typesOf(names, leftOut, { ...hints, keepsText });
  }

  private async sheetOf(workbook: Workbook, wanted: string | undefined): Promise<Sheet | undefined> {
    const named = (sheets: Sheet[]): string => sheets.map(({ name }) => `"${name}"`).join(', ');
    if (wanted !== undefined) {
      const sheet = findByName(wanted, workbook.sheets);
      if (sheet) return sheet;
      throw new MillraceError('bad_file', `has no sheet "${wanted}"; its sheets are ${named(workbook.sheets)}`);
    }
    const sheets = (await workbook.filledSheets()).filter(({ isHidden }) => !isHidden);
    if (sheets.length <= 1) return sheets[0];
    throw new MillraceError('bad_file', `has the sheets ${named(sheets)}; choose one with "sheet"`);
  }

  private async writeRows(
    workbook: Workbook,
    { part }: Sheet,
    strings: SharedStrings,
    path: string,
  ): Promise<SheetCells> {
    const { zip, countsFrom1904 } = workbook;
    const referred = { strings, styles: await workbook.styles(), countsFrom1904 };
    const { session, settings } = this.workspace;
    const dates = settings.dateFormat === undefined ? undefined : dateSyntaxes(session.dialect, settings).at(-1);
    const cells = new SheetCells(referred, this.range, dates?.pattern);
    async function* batches(): AsyncGenerator<string> {
      const pieces = parsePart(zip, part, cells);
      while (!(await pieces.next()).done)
        yield cells
          .take()
          .map((row) => `${JSON.stringify(row)}\n`)
          .join('');
    }
    await writeFile(path, batches());
    return cells;
  }
}

/** Gives a cell that is merged over several rows to each of them, as a reader of the sheet understands it. */
class MergedCells {
  /** The address of the first such cell that has a number, which a sum over the rows would count several times. */
  firstNumber?: string;
  private readonly byTop = new Map<number, CellRange[]>();

  constructor(
    { merged }: SheetCells,
    private readonly range: CellRange,
  ) {
    for (const one of merged) if (!this.byTop.get(one.top)?.push(one)) this.byTop.set(one.top, [one]);
  }

  /** Returns a function to call with each row in turn. */
  filler(): (row: SheetRow) => void {
    const open = new Map<number, { value: string; top: number; bottom: number }>();
    return (row) => {
      for (const [at, { value, top, bottom }] of open) {
        if (row[0] > bottom) open.delete(at);
        else row[at] = value;
        if (row[0] <= bottom && /^-?[\d.]+$/.test(value)) this.firstNumber ??= addressOf(at + this.range.left - 1, top);
      }
      for (const { left, top, bottom } of this.byTop.get(row[0]) ?? []) {
        const at = left - this.range.left + 1;
        const value = at > 0 && row[at];
        if (typeof value === 'string') open.set(at, { value, top, bottom });
      }
    };
  }
}

/** A row without values becomes an empty line, so that a line has the number of its row. */
async function* asCsv(path: string, width: number, merged: MergedCells): AsyncGenerator<Uint8Array> {
  const fill = merged.filler();
  let [rest, lastRow] = ['', 0];
  for await (const piece of createReadStream(path, 'utf8') as AsyncIterable<string>) {
    const lines = (rest + piece).split('\n');
    rest = lines.pop() ?? '';
    let csv = '';
    for (const line of lines) {
      const row = JSON.parse(line) as SheetRow;
      fill(row);
      csv += '\n'.repeat(row[0] - lastRow - 1);
      for (let at = 1; at <= width; at++) csv += csvField((row[at] as string | null) ?? '') + (at < width ? ',' : '\n');
      lastRow = row[0];
    }
    yield Buffer.from(csv);
  }
}
