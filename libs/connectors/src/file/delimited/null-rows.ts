import type { FileSettings } from '#model';
import type { TextRow } from '../reading/row-finder.js';
import type { Layout } from './layout.js';

/**
 * Handles rows that have only delimiters. A database's row of NULLs and a spreadsheet's empty row
 * look the same, so the user decides with `keepNullRows`.
 */
export class NullRows {
  private readonly text: string;
  private firstLine?: number;
  private count = 0;

  constructor(
    private readonly layout: Layout,
    private readonly settings: FileSettings,
  ) {
    this.text = layout.delimiter.repeat(layout.width - 1);
  }

  /** Whether this blank row is to be read. */
  keeps({ text, line }: TextRow): boolean {
    if (text !== this.text) return false;
    this.firstLine ??= line;
    this.count++;
    return this.settings.keepNullRows === true;
  }

  warnings(): string[] {
    if (this.count === 0 || this.settings.keepNullRows !== undefined) return [];
    const remedy = 'set "keepNullRows" to true to load them as NULLs, or to false';
    // In a file of one column, the blank row may be the only sign that the line above it is a
    // title.
    const title = this.layout.width === 1 ? '; "skipRows" skips a title' : '';
    return [`rows with no value were skipped: ${this.count}, the first on line ${this.firstLine}; ${remedy}${title}`];
  }
}
