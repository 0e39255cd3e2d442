import { posix } from 'node:path';
import { type FileGrouping, type FileSettings, findByName, MillraceError, suffixOf, suggestion } from '#model';
import type { FileStore, StoredFile } from '#kits/files/stores/file-store';
import { matchEnds } from './name-pattern.js';

// A type alias, since an interface would not count as JSON.
export type TableFile = {
  path: string;
  /** The path without `.gz`, so that a file keeps its identity when it is compressed. */
  name: string;
  size: number;
  version: string;
  captures: (string | null)[];
  /** If this is set, only these byte ranges of the file are read. */
  parts?: ByteRange[];
};

/** A range of bytes that excludes `end`. */
export type ByteRange = [start: number, end: number];

export interface FileTable {
  name: string;
  /** The files, sorted by name. */
  files: TableFile[];
}

/** Matches the files that file systems, editors and Millrace itself keep beside the data. */
const HIDDEN = /(^|\/)(\.|~\$|_millrace)/;

/**
 * Groups files into tables. A table's name is only compared with listed names and never used as a
 * path, so it cannot lead outside the folder.
 */
export class FileTables {
  private readonly suffix: string;

  /**
   * `folderName` becomes the table's name when the group pattern matches the whole name of a file.
   */
  constructor(
    private readonly store: FileStore,
    private readonly settings: FileSettings,
    private readonly folderName: string,
  ) {
    this.suffix = withoutGz(suffixOf(settings)).toLowerCase();
  }

  async names(): Promise<string[]> {
    const { tables, folders } = await this.top();
    const names = new Set(tables.keys());
    for (const folder of folders) {
      // Other folders, such as an archive, are not listed, but can still be read as a table by
      // name.
      if (this.settings.group ?? (await this.inFolder(folder)).some(({ path }) => path.includes('/part-'))) {
        names.add(folder);
      }
    }
    return [...names].sort();
  }

  async find(wanted: string, mayBeEmpty = false): Promise<FileTable> {
    const { tables, folders } = await this.top();
    const names = [...new Set([...tables.keys(), ...folders])];
    const name = findByName(
      wanted,
      names.map((name) => ({ name })),
    )?.name;
    const files = name === undefined ? [] : (tables.get(name) ?? (await this.inFolder(name)));
    if (name === undefined || files.length === 0) {
      if (mayBeEmpty) return { name: wanted, files };
      const { group } = this.settings;
      const missing = group
        ? `no ${this.suffix} file of it matches group.pattern`
        : `there is no "${wanted}${this.suffix}"`;
      const stem = wanted.toLowerCase().endsWith(this.suffix) ? wanted.slice(0, -this.suffix.length) : wanted;
      const hint = name === undefined ? suggestion(stem, names) : '';
      throw new MillraceError('not_found', `table "${wanted}" does not exist: ${missing}${hint}`);
    }
    return { name, files: this.withoutDuplicates(name, files) };
  }

  /** Each file that a run would look at, with its table if it has one. */
  async grouping(): Promise<FileGrouping['files']> {
    const { files } = await this.store.list('', this.settings.group?.pattern.includes('/'));
    const grouped = new Map(
      [...this.byTable(files)].flatMap(([table, members]) =>
        members.map(({ path, captures }) => [path, { table, captures }] as const),
      ),
    );
    return files
      .filter(({ path }) => this.isData(withoutGz(path)))
      .map(({ path }) => ({ path, table: null, captures: [], ...grouped.get(path) }))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  private isData(name: string): boolean {
    return name.toLowerCase().endsWith(this.suffix) && !HIDDEN.test(name);
  }

  /** Lists the top folder: the tables of its files, and the subfolders that may each be a table. */
  private async top(): Promise<{ tables: Map<string, TableFile[]>; folders: string[] }> {
    const pattern = this.settings.group?.pattern;
    const byFolder = pattern !== undefined && /^\\?\//.test(pattern);
    const { files, folders } = await this.store.list('', !byFolder && pattern?.includes('/'));
    return {
      tables: this.byTable(byFolder ? [] : files),
      folders: pattern === undefined || byFolder ? folders.filter((name) => !HIDDEN.test(name)) : [],
    };
  }

  private async inFolder(folder: string): Promise<TableFile[]> {
    const grouped = this.settings.group !== undefined;
    const tables = this.byTable((await this.store.list(folder, grouped)).files);
    return grouped ? (tables.get(folder) ?? []) : [...tables.values()].flat();
  }

  private byTable(stored: StoredFile[]): Map<string, TableFile[]> {
    const { suffix, settings } = this;
    const files = stored
      .map((file) => ({ ...file, name: withoutGz(file.path) }))
      .filter(({ name }) => this.isData(name));
    const stems = files.map(({ name }) => name.slice(0, name.length - suffix.length));
    const matches = settings.group
      ? matchEnds(settings.group.pattern, stems)
      : stems.map((before) => ({ before, captures: [] }));
    const tables = new Map<string, TableFile[]>();
    for (const [index, file] of files.entries()) {
      const match = matches[index];
      if (!match) continue;
      const table = match.before || this.folderName;
      if (!tables.has(table)) tables.set(table, []);
      tables.get(table)?.push({ ...file, captures: match.captures });
    }
    return tables;
  }

  /**
   * Sorts the files, and refuses duplicates such as a.csv beside a.CSV or a.csv.gz, which would
   * load rows twice.
   */
  private withoutDuplicates(table: string, files: TableFile[]): TableFile[] {
    const stemOf = ({ name }: TableFile): string => name.slice(0, name.length - this.suffix.length);
    const sorted = files.toSorted((a, b) => (stemOf(a) < stemOf(b) ? -1 : 1));
    for (const [index, file] of sorted.entries()) {
      const next = sorted[index + 1];
      if (!next || stemOf(next) !== stemOf(file)) continue;
      const both = `${posix.basename(file.path)} and ${posix.basename(next.path)}`;
      throw new MillraceError('invalid_config', `table "${table}" has both ${both}; rename or remove one`);
    }
    return sorted;
  }
}

function withoutGz(path: string): string {
  return path.replace(/\.gz$/i, '');
}
