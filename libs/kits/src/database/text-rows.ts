import { randomBytes } from 'node:crypto';
import { type Column, type EarlyChunk, itemAt } from '#model';
import { bytesOf, type Fields, parseRows } from '#staging';

/**
 * Converts a server's text for a value, which is already close to the standard text form of its type, to exactly that
 * form.
 */
export function normalizeText(text: string | null, { type }: Column): string | null {
  if (text === null) return null;
  if (type.kind === 'float') return shortestFloat(Number(text), type.bits);
  if (type.kind === 'decimal') return text.replace(/^(-?)\./, (_, sign: string) => `${sign}0.`).replace(/\.$/, '');
  return 'precision' in type ? text.replace(/(\.\d*[1-9])0*|\.0+/, '$1') : text;
}

export function shortestFloat(value: number, bits: 32 | 64): string {
  if (Object.is(value, -0)) return '-0';
  for (let digits = 1; bits === 32 && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === Math.fround(value)) return String(short);
  }
  return String(value);
}

export async function rowsOf(chunk: EarlyChunk): Promise<Iterable<Fields>> {
  return parseRows((await bytesOf(chunk.open())).toString());
}

/**
 * Writes CSV for a warehouse's COPY, which takes binary as bare hex and may take even a quoted value for its NULL
 * marker. So the marker is random, and no text can equal it.
 */
export class CopyFiles {
  readonly nullText: string = `N${randomBytes(8).toString('hex')}`;

  constructor(
    private readonly columns: Column[],
    private readonly change: (text: string, column: Column) => string,
  ) {}

  async of(chunk: EarlyChunk): Promise<Buffer> {
    const lines: string[] = [];
    for (const fields of await rowsOf(chunk)) {
      lines.push(`${fields.map((text, index) => this.field(text, itemAt(this.columns, index))).join(',')}\n`);
    }
    return Buffer.from(lines.join(''));
  }

  private field(text: string | null, column: Column): string {
    if (text === null) return this.nullText;
    return `"${column.type.kind === 'binary' ? text.slice(2) : this.change(text, column).replaceAll('"', '""')}"`;
  }
}
