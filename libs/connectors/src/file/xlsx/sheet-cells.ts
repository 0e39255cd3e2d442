import { MillraceError, showValue } from '#model';
import { MAX_COLUMNS, MAX_ROW_LENGTH, TOO_LONG } from '#kits/records/limits';
import { parseNumber } from '#kits/values/written-number';
import { addressOf, type CellRange, columnOf, parseRange } from './cell-range.js';
import { type NumberStyle, numberText } from './cell-values.js';
import type { SharedStrings } from './shared-strings.js';
import { StringText, withoutCodes, type XmlHandler } from './xml-parts.js';

const MOST_ROWS = 1_048_576;
const MOST_MERGED_RANGES = 1_000_000;
const PLAIN: NumberStyle = { kind: 'number' };
const LOOKS_TYPED = /^\s*([-+−(]?\p{Sc}?\s?[\d.,'\s]*\d[.,]?\s?[-)%]?\p{Sc}?|true|false)\s*$/iu;

/** A row's number in the sheet, and then the text of its cells from the left of the range. */
export type SheetRow = [row: number, ...cells: (string | null)[]];

/** Turns the XML of a sheet into rows of text, and notes what only the whole sheet tells. */
export class SheetCells implements XmlHandler {
  width = 0;
  readonly merged: CellRange[] = [];
  errors = { count: 0, first: '' };
  /** By column from 0: whether a cell has a number, a date or a boolean, and whether a text looks like one. */
  readonly hasTyped: boolean[] = [];
  readonly looksTyped: boolean[] = [];
  private rows: SheetRow[] = [];
  private row: SheetRow = [0];
  private rowLength = 0;
  private column = 0;
  private cell?: Record<string, string>;
  private stored = '';
  private isInValue = false;
  private hasFormula = false;
  private readonly inline = new StringText();

  constructor(
    private readonly workbook: { strings: SharedStrings; styles: NumberStyle[]; countsFrom1904: boolean },
    private readonly range: CellRange,
    /** Matches the texts that `dateFormat` makes dates, of which some would otherwise look like codes. */
    private readonly datePattern?: RegExp,
  ) {}

  /** Returns the rows that have been completed since the last call. Those without a value are left out. */
  take(): SheetRow[] {
    const { rows } = this;
    this.rows = [];
    return rows;
  }

  open(name: string, attributes: Record<string, string>): void {
    if (name === 'c') {
      this.cell = attributes;
      this.column = columnOf(attributes.r ?? '') || this.column + 1;
      this.stored = '';
      this.hasFormula = false;
    } else if (this.cell) {
      this.isInValue = name === 'v';
      this.hasFormula ||= name === 'f';
      this.inline.open(name);
    } else if (name === 'row') this.beginRow(attributes.r === undefined ? this.row[0] + 1 : Number(attributes.r));
    else if (name === 'mergeCell') this.addMerged(attributes.ref ?? '');
  }

  text(text: string): void {
    if (this.isInValue) this.stored += text;
    else this.inline.text(text);
  }

  close(name: string): void {
    this.isInValue = false;
    if (name === 'c') this.endCell();
    else if (this.cell) this.inline.close(name);
    else if (name === 'row' && this.row.length > 1) this.rows.push(this.row);
  }

  private beginRow(number: number): void {
    if (!(Number.isInteger(number) && number > this.row[0] && number <= MOST_ROWS)) {
      throw new MillraceError('bad_file', `has row ${number} out of order, or past the limit of 1,048,576 rows`);
    }
    [this.row, this.column, this.rowLength] = [[number], 0, 0];
  }

  private addMerged(reference: string): void {
    const range = parseRange(reference);
    // Cells that are merged only across are titles, whose text belongs to the first.
    if (range.bottom === range.top || range.bottom === Infinity) return;
    if (this.merged.push(range) > MOST_MERGED_RANGES) {
      throw new MillraceError('bad_file', `has more merged ranges than the limit of 1,000,000`);
    }
  }

  private endCell(): void {
    const { row, column, range, cell = {} } = this;
    const inline = this.inline.take();
    this.cell = undefined;
    if (column < range.left || column > range.right || row[0] < range.top || row[0] > range.bottom) return;
    const isText = cell.t === 's' || cell.t === 'str' || cell.t === 'inlineStr';
    const value = cell.t === 'inlineStr' ? inline : this.valueOf(cell);
    if (value === '') return;
    const index = column - range.left;
    if (index >= MAX_COLUMNS) this.refuse(`is past the limit of ${MAX_COLUMNS} columns; set "range"`);
    if ((this.rowLength += value.length) > MAX_ROW_LENGTH) this.refuse(`is in a row that ${TOO_LONG}`);
    if (!isText) this.hasTyped[index] = true;
    else if (!this.looksTyped[index] && value.length < 50 && !this.datePattern?.test(value.trim()))
      this.looksTyped[index] = LOOKS_TYPED.test(value) || parseNumber(value.trim(), '.') !== undefined;
    this.width = Math.max(this.width, index + 1);
    row[index + 1] = value;
  }

  private valueOf({ t: type = 'n', s: style = '0' }: Record<string, string>): string {
    const { stored, workbook } = this;
    if (type === 'str') return withoutCodes(stored);
    if (stored === '' && this.hasFormula) {
      this.refuse('has a formula that was never calculated; open the workbook in a spreadsheet, and save it');
    }
    if (stored === '') return '';
    if (type === 's') return workbook.strings.at(Number(stored)) ?? this.refuse('refers to a text that is missing');
    if (type === 'b') return String(stored === '1' || stored === 'true');
    if (type === 'd') return stored.replace(/T00:00:00(\.0+)?Z?$/, '');
    if (type === 'e') {
      if (this.errors.count++ === 0) this.errors.first = `${addressOf(this.column, this.row[0])} (${stored})`;
      return '';
    }
    const text = numberText(stored, workbook.styles[Number(style)] ?? PLAIN, workbook.countsFrom1904);
    return text ?? this.refuse(`should have a number, but has ${showValue(stored)}`);
  }

  private refuse(problem: string): never {
    throw new MillraceError('bad_file', `cell ${addressOf(this.column, this.row[0])} ${problem}`);
  }
}
