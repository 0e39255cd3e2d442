import { delimiterOf, type FileSettings, itemAt, MillraceError, recordDelimiterOf } from '#model';
import { HEAD_LENGTH } from '../reading/file-text.js';
import { MAX_COLUMNS } from '../reading/format-reader.js';
import { linesOf, type Punctuation, quotedFieldPattern, RowFinder, type TextRow } from '../reading/row-finder.js';

const PIECE_LENGTH = 32_000;
const SAMPLE_ROWS = 100;
const MAX_TITLE_ROWS = 20;
const USUAL_DELIMITERS = [',', ';', '\t', '|'];

export interface Layout extends Punctuation {
  width: number;
  firstDataLine: number;
}

export interface FoundLayout {
  layout: Layout;
  header: TextRow | null;
  warnings: string[];
}

/** A row that is only split at its delimiters, which is enough to detect the layout. */
interface Outline extends TextRow {
  cells: string[];
  filled: number;
  afterBlank: boolean;
}

/** The first rows of a file, as they are parsed with one candidate delimiter. */
interface Reading {
  punctuation: Punctuation;
  titles: Outline[];
  first: Outline;
  rest: Outline[];
}

/**
 * Detects the parts of the layout that the settings leave open, from `head`, the start of the file.
 * Returns null if the file has no rows.
 */
export function findLayout(head: string, settings: FileSettings): FoundLayout | null {
  const excelHint = /^"?sep=([^\r\n\w"])"?[,;\t ]*[\r\n]/i.exec(head)?.[1];
  const given = settings.delimiter === undefined ? excelHint : delimiterOf(settings.delimiter);
  const firstLine = Math.max(settings.skipRows ?? 0, excelHint ? 1 : 0) + 1;
  const read = (delimiter: string): Reading[] => readHead(head, delimiter, firstLine, settings);
  const readings = (given === undefined ? USUAL_DELIMITERS : [given]).flatMap(read);
  if (readings.length < (given === undefined ? USUAL_DELIMITERS.length : 1)) {
    if (head.length < HEAD_LENGTH) return null;
    throw new MillraceError('bad_file', `has no whole row in its first ${HEAD_LENGTH.toLocaleString('en')} characters`);
  }

  const warnings: string[] = [];
  let reading = chooseReading(readings, warnings);
  if (given === undefined && reading.first.cells.length > 1) {
    // Files typed by hand often have a space after each delimiter: "a, b, c".
    const [spaced] = read(`${reading.punctuation.delimiter} `);
    if (spaced && isAlwaysSpaced(reading) && sameWidths(spaced, reading)) reading = spaced;
  }
  const { punctuation, first } = reading;
  const width = first.cells.length;
  if (width > MAX_COLUMNS) {
    throw new MillraceError('bad_file', `line ${first.line} has ${width} columns; the limit is ${MAX_COLUMNS}`);
  }
  const header = settings.header === false ? null : first;
  const firstDataLine = header ? header.line + linesOf(header.text, punctuation) : firstLine;
  warnings.push(...doubtsAbout(reading, settings));
  return { layout: { ...punctuation, width, firstDataLine }, header, warnings };
}

function readHead(head: string, delimiter: string, firstLine: number, settings: FileSettings): Reading[] {
  const { quote = '"', escape, header, skipRows, nullText, recordDelimiter = 'LF' } = settings;
  const end = recordDelimiterOf(recordDelimiter);
  const rowEnd = /^(\r\n?|\n)$/.test(end) ? undefined : end;
  const punctuation = { delimiter, quote, escape: quote && (escape || quote), rowEnd };
  if ([quote, escape].some((mark) => mark && (delimiter + end).includes(mark))) {
    throw new MillraceError('invalid_config', '"quote" and "escape" must differ from the delimiters');
  }
  if (quote && nullText?.includes(quote)) throw new MillraceError('invalid_config', '"nullText" must hold no quote');
  const found = firstRows(head, new RowFinder(punctuation, firstLine));

  const quoted = new RegExp(quotedFieldPattern(punctuation), 'g');
  const rows: Outline[] = [];
  for (const [index, row] of found.entries()) {
    if (row.blank) continue;
    const cells = row.text
      .replace(quoted, (_, inside = '') => String(inside).replaceAll(delimiter, '_'))
      .split(delimiter);
    const filled = cells.filter((cell) => cell.trim() !== '').length;
    if (rows.push({ ...row, cells, filled, afterBlank: found[index - 1]?.blank === true }) === SAMPLE_ROWS) break;
  }
  if (rows.length === 0) return [];
  const at = header === false || skipRows !== undefined ? 0 : countTitles(rows);
  return [{ punctuation, titles: rows.slice(0, at), first: itemAt(rows, at), rest: rows.slice(at + 1) }];
}

function firstRows(head: string, finder: RowFinder): TextRow[] {
  let rows: TextRow[] = [];
  for (let at = 0; at < head.length; at += PIECE_LENGTH) {
    rows = rows.concat(finder.push(head.slice(at, at + PIECE_LENGTH)));
    if (rows.filter(({ blank }) => !blank).length >= SAMPLE_ROWS) return rows;
  }
  // If the file is longer than the head, the head's last row is incomplete and is left out.
  return rows.concat(finder.end().slice(0, head.length < HEAD_LENGTH ? undefined : -1));
}

function countTitles(rows: Outline[]): number {
  const isBelowTitles = (header: Outline, at: number): boolean => {
    const titles = rows.slice(0, at);
    const rest = rows.slice(at + 1);
    if (at === 0 || header.filled < 2 || header.cells.some(isValue) || !mostlyAsWide(rest, header)) return false;
    if (titles.some((title) => title.filled >= header.filled && !isPhrase(title))) return false;
    // A blank row below a header that lacks some names does not make it a title.
    const setApart = header.afterBlank && (at > 1 || itemAt(titles, 0).cells.length < header.cells.length);
    if (setApart) return true;
    // Some files are ambiguous: the lines "note", "a;b", "c;d" may be one column, and in "id,",
    // "a,b", "c,d" the first line may be a header that lacks a name.
    const oneWord = at === 1 && !/\S\s+\S/.test(itemAt(titles, 0).text);
    const doubtful = oneWord ? !rest.some(({ cells }) => cells.some(isValue)) : rest.length === 0;
    return titles.every(isPhrase) && !doubtful && !(header.cells.length === 2 && isPhrase(header));
  };
  return Math.max(rows.slice(0, MAX_TITLE_ROWS + 1).findIndex(isBelowTitles), 0);
}

export function looksLikeTotal(row: string): boolean {
  return /^\W*((grand|sub) ?)?(totals?|sum)\b/i.test(row);
}

/** Whether the row is one cell, or a sentence in which the delimiter is only punctuation. */
function isPhrase({ cells }: Outline): boolean {
  return cells.slice(1).every((cell) => cell === '' || cell.startsWith(' ')) && cells[0] !== '';
}

/** Whether the cell is a number or a date. Years do not count, since they often name columns. */
function isValue(cell: string): boolean {
  return /^\s*-?\d[\d.,:/ _T-]*$/.test(cell) && !/^\s*(19|20)\d\d\s*$/.test(cell);
}

function asWide(rows: Outline[], { cells }: Outline): number {
  return rows.filter((row) => row.cells.length === cells.length && !row.badQuote).length;
}

function mostlyAsWide(rows: Outline[], header: Outline): boolean {
  return !header.badQuote && asWide(rows, header) * 2 >= rows.length;
}

/**
 * Whether a space follows every delimiter. Comparing widths is not enough: `1,"a, b"` has two cells
 * either way.
 */
function isAlwaysSpaced({ first, rest }: Reading): boolean {
  return [first, ...rest].every(({ cells }) => cells.slice(1).every((cell) => cell.startsWith(' ')));
}

function sameWidths(a: Reading, b: Reading): boolean {
  const widths = ({ first, rest }: Reading): string => [first, ...rest].map(({ cells }) => cells.length).join();
  return a.first.line === b.first.line && widths(a) === widths(b);
}

function chooseReading(readings: Reading[], warnings: string[]): Reading {
  const fit = ({ titles, first, rest }: Reading): number => {
    const fitsFromTheTop = titles.length === 0 && asWide(rest.slice(0, 1), first) === 1;
    return asWide([first, ...rest], first) + (fitsFromTheTop ? SAMPLE_ROWS : 0);
  };
  const [best, second] = readings
    .filter(({ first }) => first.cells.length > 1)
    .sort((a, b) => fit(b) - fit(a) || b.first.cells.length - a.first.cells.length);
  if (!best) return readings.find(({ first, rest }) => asWide(rest, first) === rest.length) ?? itemAt(readings, 0);
  if (second && fit(second) === fit(best)) {
    const both = `could be separated by ${show(best)} or by ${show(second)}`;
    if (second.first.cells.length === best.first.cells.length) {
      throw new MillraceError('bad_file', `${both}; set "delimiter"`);
    }
    warnings.push(`${both}, and was read with ${show(best)}; set "delimiter" to be sure`);
  }
  return best;
}

function show({ punctuation }: Reading): string {
  return JSON.stringify(punctuation.delimiter);
}

function doubtsAbout({ titles, first, rest }: Reading, settings: FileSettings): string[] {
  const doubts: string[] = [];
  const [title] = titles;
  if (title) {
    const what = titles.length === 1 ? '1 title row' : `${titles.length} title rows`;
    const start = JSON.stringify(title.text.slice(0, 60));
    doubts.push(`skipped ${what} (${start}) above the header on line ${first.line}; set "skipRows" to choose`);
  }
  if (settings.header === undefined && first.cells.some(isValue)) {
    doubts.push(`line ${first.line} was taken for the header, but looks like data; set "header" to true or false`);
  }
  if (settings.quote === undefined && [first, ...rest].some(({ cells }) => cells.every((c) => /^'.*'$/.test(c)))) {
    doubts.push(`single quotes around values were kept; set "quote" to "'" if they are not data`);
  }
  const splits = ({ text }: Outline): boolean => /[,;\t|\p{Cc}^~]/u.test(text) && !text.startsWith('"');
  const isOneColumn = first.cells.length === 1;
  if (isOneColumn && settings.delimiter === undefined && rest.filter(splits).length * 2 > rest.length) {
    doubts.push('was read as one column; if it has more, set "delimiter", and "skipRows" for a title');
  }
  return doubts;
}
