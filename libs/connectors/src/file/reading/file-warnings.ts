import type { TableFile } from '../tables/file-tables.js';

const NAMED_FILES = 20;

/**
 * Collects warnings about files, and merges those that differ only in details, so that the list
 * stays short.
 */
export class FileWarnings {
  private readonly byKind = new Map<string, { warning: string; paths: string[] }>();

  add({ path }: TableFile, warning: string): void {
    const kind = warning.replace(/"(\\.|[^"\\])*"|\d+/g, '');
    if (!this.byKind.get(kind)?.paths.push(path)) this.byKind.set(kind, { warning, paths: [path] });
  }

  list(): string[] {
    return [...this.byKind.values()].map(({ warning, paths: [first, ...others] }) => {
      const more = others.length > NAMED_FILES ? ` and ${others.length - NAMED_FILES} more` : '';
      return `${first}: ${warning}${others.length > 0 ? ` (likewise ${others.slice(0, NAMED_FILES).join(', ')}${more})` : ''}`;
    });
  }
}
