export type Fields = (string | null)[];

const NULL = 'NULL';

/**
 * Applies `change` to each row of a CSV chunk. This makes a string of every value, so only masks
 * and value checks use it.
 */
export function rewriteRows(bytes: Buffer, change: (fields: Fields) => Fields): Buffer {
  const lines: string[] = [];
  for (const fields of parseRows(bytes.toString())) lines.push(formatRow(change(fields)));
  return Buffer.from(lines.join(''));
}

export function formatRow(fields: Fields): string {
  return `${fields.map((value) => (value === null ? NULL : `"${value.replaceAll('"', '""')}"`)).join(',')}\n`;
}

/** Parses a CSV chunk. Millrace wrote it, so each field is either NULL or in quotes. */
export function* parseRows(text: string): Generator<Fields> {
  let fields: Fields = [];
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '"') {
      let end = text.indexOf('"', at + 1);
      while (end >= 0 && text[end + 1] === '"') end = text.indexOf('"', end + 2);
      if (end < 0) throw new Error('a chunk ends inside a value');
      fields.push(text.slice(at + 1, end).replaceAll('""', '"'));
      at = end + 1;
    } else {
      fields.push(null);
      at += NULL.length;
    }
    if (text[at] !== ',') {
      yield fields;
      fields = [];
    }
  }
}
