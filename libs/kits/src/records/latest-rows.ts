import { hash } from 'node:crypto';
import { compareNumber, isNumber as isNumeral } from 'lossless-json';
import { type Chunk, isNumber, itemAt, type LoadedColumn, type LoadPlan } from '#model';
import { bytesOf, type Fields, parseRows } from '#staging';

/** The row that is written for a key. `tied` is set if a different row has the same cursor value. */
interface Winner {
  row: number;
  cursor: string | null;
  content: string;
  tied: boolean;
}

/** Picks the newest of a load's rows for each key, for a target that has no work table to do that in. */
export class LatestRows {
  private readonly winners = new Map<string, Winner>();
  private readonly cursorPlace: number;
  private readonly isNumeric: boolean;

  constructor(
    load: LoadPlan,
    private readonly key: LoadedColumn[],
    private readonly content: LoadedColumn[],
  ) {
    const { columns } = itemAt(load.inputs, 0);
    this.cursorPlace = columns.findIndex(({ role }) => role === 'cursor');
    this.isNumeric = columns.some(({ role, type }) => role === 'cursor' && isNumber(type));
  }

  add(fields: Fields, row: number): void {
    const [id, content] = [digestOf(fields, this.key), digestOf(fields, this.content)];
    const cursor = fields[this.cursorPlace] ?? null;
    const best = this.winners.get(id);
    const order = best ? compareCursors(cursor, best.cursor, this.isNumeric) : 1;
    // The cursor is copied, since a slice of a chunk's text would keep the whole chunk in memory.
    if (order > 0)
      this.winners.set(id, { row, cursor: cursor && Buffer.from(cursor).toString(), content, tied: false });
    else if (best && order === 0 && content !== best.content) best.tied = true;
  }

  /** Once all rows have been added, tells how one of them stands. It is `tied` if a different row is just as new. */
  rankOf(fields: Fields, row: number): 'latest' | 'tied' | 'superseded' {
    const winner = this.winners.get(digestOf(fields, this.key));
    if (winner?.tied && compareCursors(fields[this.cursorPlace] ?? null, winner.cursor, this.isNumeric) === 0)
      return 'tied';
    return winner?.row === row ? 'latest' : 'superseded';
  }
}

/** Orders the texts of two cursor values. NULL is the lowest. */
export function compareCursors(a: string | null, b: string | null, isNumeric: boolean): number {
  if (a === b) return 0;
  if (a === null || b === null) return a === null ? -1 : 1;
  return isNumeric && isNumeral(a) && isNumeral(b) ? compareNumber(a, b) : a < b ? -1 : 1;
}

/** Yields the staged rows, each with its number among all of them. */
export async function* rowsOfChunks(chunks: Chunk[]): AsyncGenerator<[Fields, row: number]> {
  let row = 0;
  for (const chunk of chunks) {
    for (const fields of parseRows((await bytesOf(chunk.open())).toString())) yield [fields, row++];
  }
}

function digestOf(fields: Fields, columns: LoadedColumn[]): string {
  return hash('md5', JSON.stringify(columns.map(({ column }) => fields[column])), 'base64');
}
