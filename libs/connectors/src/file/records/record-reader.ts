import { join } from 'node:path';
import { itemAt, MillraceError } from '#model';
import { MAX_COLUMNS } from '#kits/records/limits';
import { nameColumns } from '#kits/records/column-names';
import { Flattener } from '#kits/records/flatten';
import { type FileRecord, formOf, type JsonKind, kindOf, textOf } from '#kits/records/json-record';
import type { FileBytes } from '../reading/file-bytes.js';
import { FileText } from '../reading/file-text.js';
import {
  type BadLine,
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
import { inferTypes, type Meaning } from '../typing/infer-types.js';
import { JsonNulls } from './json-nulls.js';

export interface RecordFormat {
  records(text: FileText, workspace: Workspace, warnings: string[]): AsyncIterable<(FileRecord | BadLine)[]>;
  /** The types that may be inferred for a string value. */
  strings: Meaning;
  /** Whether the format tells a null value from a missing field. */
  hasOwnNull?: boolean;
}

/** This control character cannot occur in JSON text. */
const SEPARATOR = '\x1f';

/** Reads formats in which each row names its own fields. */
export class RecordReader implements FormatReader {
  readonly caseSensitive = true;
  private readonly rows: RowFile;
  private readonly flattener = new Flattener();
  private readonly places = new Map<string, number>();
  /** The kinds of values that were seen, by file number and then by field name. */
  private readonly kinds = new Map<number, Map<string, Set<JsonKind>>>();

  constructor(
    private readonly workspace: Workspace,
    private readonly format: RecordFormat,
  ) {
    this.rows = new RowFile(join(workspace.folder, 'rows'), { delimiter: SEPARATOR, quote: '', escape: '' });
  }

  async add(bytes: FileBytes, number: number): Promise<FileOutline> {
    const outline: FileOutline = { names: [], rows: 0, warnings: [] };
    const kinds = new Map<string, Set<JsonKind>>();
    this.kinds.set(number, kinds);
    await this.rows.append(number, this.rowsOf(bytes, kinds, outline));
    return { ...outline, names: [...kinds.keys()] };
  }

  async typesOf(names: string[], leftOut: number[], hints: TypingHints): Promise<Typing> {
    const { session, settings } = this.workspace;
    const files = [...this.kinds].flatMap(([number, kinds]) => (leftOut.includes(number) ? [] : [kinds]));
    const fields = names.map((name): Field => {
      const found = new Set(files.flatMap((kinds) => [...(kinds.get(name) ?? [])]));
      return { name, form: formOf(found) };
    });
    // The names are sorted, so that if both "a" and "A" occur, every run renames the same one.
    const sorted = names.toSorted();
    const naming = nameColumns(sorted);
    const meanings: Record<string, Meaning> = { string: this.format.strings, number: 'json number', boolean: 'any' };
    const texts = fields.map(({ name: own, form }, index) => {
      const name = itemAt(naming.names, sorted.indexOf(own));
      const sql = form === undefined ? NO_VALUES_SQL : fieldName(index);
      // A string among the numbers of a loaded column must not turn it into text.
      const mustFit = (form === 'string' || form === 'mixed') && hints.loadedKindOf(name) !== undefined;
      const meaning = mustFit ? 'any' : meanings[form ?? ''];
      return { name, sql: form === 'nested' ? `CAST(${sql} AS JSON)` : sql, meaning };
    });
    const surveyed = texts.map(({ name, meaning }, index) =>
      meaning && !hints.keepsText(name) ? this.places.get(itemAt(names, index)) : undefined,
    );
    const table = { columns: texts, rows: this.valuesOf(surveyed, leftOut), delimiters: [] };
    const typing = await inferTypes(session.dialect, table, settings, hints);
    const [columns, warnings] = [typing.columns, [...naming.warnings, ...typing.warnings]];
    // Where an object is null in some rows, its columns are NULL there, and it needs none of its own.
    const isObject = ({ name, form }: Field): boolean => form === undefined && this.flattener.objects.has(name);
    return { fields, columns: columns.filter((_, index) => !isObject(itemAt(fields, index))), warnings };
  }

  relation(fields: Field[], leftOut: number[]): string {
    const { session, settings } = this.workspace;
    const { dialect } = session;
    const valueOf = (index: number, { form }: Field): string => {
      const keepsNull = form === 'nested' && this.format.hasOwnNull && settings.keepJsonNull;
      const json = keepsNull ? fieldName(index) : `nullif(${fieldName(index)}, 'null')`;
      if (form !== 'string' && form !== 'mixed') return json;
      const text = `CASE WHEN NOT starts_with(${json}, '"') THEN ${json} WHEN contains(${json}, '\\') THEN ${json} ->> '$' ELSE (${json})[2:-2] END`;
      return settings.nullText === undefined ? text : `nullif(${text}, ${dialect.literal(settings.nullText)})`;
    };
    const names = [...this.places.keys()];
    const part = { names, from: this.rows.relation(dialect, names.length, { padded: true }), valueOf };
    return unionByName(names.length > 0 ? [part] : [], fields, leftOut, true);
  }

  /** The values at these places, as `relation` gives them. */
  private async *valuesOf(places: (number | undefined)[], leftOut: number[]): AsyncGenerator<(string | null)[][]> {
    const { nullText } = this.workspace.settings;
    const valueOf = (json: string | null | undefined): string | null => {
      if (!json || json === 'null') return null;
      const text = textOf(json);
      return json[0] === '"' && text === nullText ? null : text;
    };
    for await (const rows of this.rows.values(places, leftOut)) yield rows.map((row) => row.map(valueOf));
  }

  private async *rowsOf(
    bytes: FileBytes,
    kinds: Map<string, Set<JsonKind>>,
    outline: FileOutline,
  ): AsyncGenerator<NumberedRow[]> {
    const { workspace } = this;
    const text = new FileText(bytes, workspace.settings);
    const nulls = new JsonNulls();
    let record = 0;
    try {
      for await (const batch of this.format.records(text, workspace, outline.warnings)) {
        const rows: NumberedRow[] = [];
        for (const found of batch) {
          record++;
          if (found instanceof Map) {
            const fields = workspace.settings.flatten ? this.flattener.flat(found) : found;
            rows.push({ record, text: this.lineOf(fields, kinds) });
            nulls.note(fields);
          } else await workspace.onBadLine(bytes, found);
        }
        outline.rows += rows.length;
        yield rows;
      }
      outline.layout = { encoding: text.encoding };
      if (this.format.hasOwnNull && workspace.settings.keepJsonNull === undefined) {
        const nested = [...kinds].flatMap(([name, found]) => (found.has('nested') ? [name] : []));
        outline.warnings.push(...nulls.warnings(nested));
      }
    } finally {
      await text.close();
    }
  }

  private lineOf(record: FileRecord, kinds: Map<string, Set<JsonKind>>): string {
    const values: string[] = [];
    for (const [name, json] of record) {
      if (!kinds.has(name)) kinds.set(name, new Set());
      const place = this.places.get(name) ?? this.newPlace(name);
      if (json !== 'null') kinds.get(name)?.add(kindOf(json));
      values[place] = json;
    }
    return values.join(SEPARATOR);
  }

  private newPlace(name: string): number {
    const { size } = this.places;
    if (size === MAX_COLUMNS) throw new MillraceError('bad_file', `has more columns than the limit of ${MAX_COLUMNS}`);
    this.places.set(name, size);
    return size;
  }
}
