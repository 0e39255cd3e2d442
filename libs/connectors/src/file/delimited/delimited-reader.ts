import { join } from 'node:path';
import { MillraceError } from '#model';
import { nameColumns } from '#kits/records/column-names';
import type { Content } from '../reading/file-bytes.js';
import { FileText, HEAD_LENGTH } from '../reading/file-text.js';
import {
  type Field,
  fieldName,
  type FileOutline,
  type FormatReader,
  NO_VALUES_SQL,
  type Typing,
  type TypingHints,
  unionByName,
  type Workspace,
} from '../reading/format-reader.js';
import { type NumberedRow, RowFile } from '../reading/row-file.js';
import { inferTypes } from '../typing/infer-types.js';
import { findLayout, type FoundLayout, type Layout } from './layout.js';
import { BAD_QUOTE } from './row-check.js';
import { TableRows } from './table-rows.js';

/** The rows of all files that have the same header and the same delimiter. */
interface FileSet {
  layout: Layout;
  rows: RowFile;
  names: string[];
  /** The generated names of the columns that have no name in the header. */
  unnamed: string[];
  warnings: string[];
}

export class DelimitedReader implements FormatReader {
  readonly caseSensitive = false;
  private readonly fileSets = new Map<string, FileSet>();

  constructor(private readonly workspace: Workspace) {}

  async add(bytes: Content, number: number): Promise<FileOutline> {
    const { file } = bytes;
    // A part of a file does not end where its table does.
    const settings = file.parts ? { ...this.workspace.settings, skipLastRows: 0 } : this.workspace.settings;
    const text = new FileText(bytes, settings);
    try {
      const found = findLayout(await text.peek(HEAD_LENGTH), settings, file.member ?? file.path);
      if (!found) return { names: [], rows: 0, warnings: [] };
      const { layout, rows, names, warnings } = this.fileSetFor(found);
      const table = new TableRows(found, settings);
      await rows.append(
        number,
        escaped(
          table.read(text, (bad) => this.workspace.onBadLine(bytes, bad)),
          layout,
        ),
      );
      // Few files have totals, and only those pay for further passes.
      if (table.mayHaveSummary() && (await table.findSummaries(new FileText(bytes, settings)))) {
        await rows.replaceLast(number, escaped(table.read(new FileText(bytes, settings)), layout));
      }
      return {
        names,
        rows: table.count,
        warnings: [...found.warnings, ...warnings, ...table.warnings],
        layout: { encoding: text.encoding, delimiter: layout.delimiter, headerLine: found.header?.line ?? null },
      };
    } finally {
      await text.close();
    }
  }

  async typesOf(names: string[], leftOut: number[], hints: TypingHints): Promise<Typing> {
    const { session, settings } = this.workspace;
    const fileSets = [...this.fileSets.values()];
    const fields = names.map((name) => ({ name }));
    const table = {
      columns: names.map((name, index) => ({ name, sql: fieldName(index), meaning: 'any' as const })),
      rows: this.valuesOf(names, leftOut),
      delimiters: fileSets.map(({ layout }) => layout.delimiter),
    };
    const { columns, warnings } = await inferTypes(session.dialect, table, settings, hints);
    // Columns with no name and no values are dropped: a spreadsheet also saves the empty columns
    // around a table.
    const unnamed = new Set(fileSets.flatMap((fileSet) => fileSet.unnamed));
    const kept = columns.filter(({ name, sql }) => !(unnamed.has(name) && sql === NO_VALUES_SQL));
    const madeUp = kept.find(({ name }) => unnamed.has(name));
    if (madeUp) {
      warnings.unshift(`the header has no name for "${madeUp.name}"; if the names are further down, set "skipRows"`);
    }
    return { fields, columns: kept, warnings };
  }

  relation(fields: Field[], leftOut: number[]): string {
    const { session, settings } = this.workspace;
    const parts = [...this.fileSets.values()].map(({ layout, rows, names }) => ({
      names,
      from: rows.relation(session.dialect, layout.width, settings),
      valueOf: (index: number) => (layout.rowEnd === undefined ? fieldName(index) : withLineEnds(fieldName(index))),
    }));
    return unionByName(parts, fields, leftOut);
  }

  private async *valuesOf(names: string[], leftOut: number[]): AsyncGenerator<(string | null | undefined)[][]> {
    for (const fileSet of this.fileSets.values()) {
      const indexes = new Map(fileSet.names.map((name, index) => [name.toLowerCase(), index]));
      const order = names.map((name) => indexes.get(name.toLowerCase()));
      yield* fileSet.rows.values(order, leftOut, this.workspace.settings.nullText);
    }
  }

  private fileSetFor({ layout, header, names: written }: FoundLayout): FileSet {
    if (header?.badQuote) throw new MillraceError('bad_file', `line ${header.line} ${BAD_QUOTE}`);
    const key = JSON.stringify([layout.delimiter, header !== null, written]);
    const known = this.fileSets.get(key);
    if (known) return known;
    const { names, warnings } = nameColumns(written);
    const unnamed = names.filter((_, index) => header && !written[index]);
    const rows = new RowFile(join(this.workspace.folder, `rows${this.fileSets.size}`), layout);
    const fileSet = { layout, rows, names, unnamed, warnings };
    this.fileSets.set(key, fileSet);
    return fileSet;
  }
}

// With a custom row delimiter, an unquoted field may contain line ends. They are escaped with NUL,
// which is safe because files that contain a NUL are refused.
async function* escaped(batches: AsyncIterable<NumberedRow[]>, { rowEnd }: Layout): AsyncGenerator<NumberedRow[]> {
  const escape = (text: string): string => text.replaceAll('\r', '\0r').replaceAll('\n', '\0n');
  for await (const rows of batches) {
    yield rowEnd === undefined ? rows : rows.map(({ record, text }) => ({ record, text: escape(text) }));
  }
}

function withLineEnds(sql: string): string {
  return `replace(replace(${sql}, chr(0) || 'r', chr(13)), chr(0) || 'n', chr(10))`;
}
