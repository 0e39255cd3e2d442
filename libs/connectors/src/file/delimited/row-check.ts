import { quotedFieldPattern, type TextRow } from '../reading/row-finder.js';
import type { Layout } from './layout.js';

/**
 * Makes a function that says what is wrong with a row, if anything. DuckDB's own check reports only
 * the first bad row, and accepts surplus fields if they are empty.
 */
export function rowChecker(layout: Layout): (row: TextRow) => string | undefined {
  const { delimiter, quote, width } = layout;
  const quoted = new RegExp(quotedFieldPattern(layout), 'g');
  const remedy = `(separated by ${JSON.stringify(delimiter)}); correct it, or set "delimiter", "quote" or "skipRows"`;
  return ({ text, badQuote }) => {
    if (badQuote)
      return 'has a quote that is not closed at the end of its field; correct it, or set "quote" or "escape"';
    const bare = quote && text.includes(quote) ? text.replace(quoted, 'q') : text;
    let fields = 1;
    for (let at = bare.indexOf(delimiter); at >= 0; at = bare.indexOf(delimiter, at + delimiter.length)) fields++;
    if (fields !== width) {
      return `has too ${fields > width ? 'many' : 'few'} fields for the ${width} column${width > 1 ? 's' : ''} ${remedy}`;
    }
    return undefined;
  };
}
