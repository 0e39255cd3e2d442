import { type KeyChoice, type Mapping, MillraceError, type ReadPlan, type RowSet, type Source } from '#model';
import { formatRow, makeScratchFolder } from '#staging';
import { ChosenKeys } from './chosen-keys.js';
import { Comparison, type HashedRows, onBothSides, rowsIn } from './comparison.js';

const [QUOTE, LINE_END] = [0x22, 0x0a];
/** The `change` and the `place` of a row that the source has. */
const PRESENT_ROW_END = Buffer.from(',"U",NULL\n');

export interface ComparedRead {
  read: ReadPlan;
  choice: KeyChoice;
  mapping: Mapping;
  source: Source;
  target: HashedRows;
  /** Applies the mapping's masks. */
  masked: (rows: AsyncIterable<Uint8Array>) => AsyncIterable<Uint8Array>;
}

/**
 * Compares source and target in the read's snapshot. Streams the source's rows of the keys that differ, and then a row
 * for each place at which the target has rows to remove.
 */
export async function* comparedRows(compared: ComparedRead): AsyncGenerator<Uint8Array> {
  const { read, choice, mapping, source, target, masked } = compared;
  if (!source.readChosen) throw new MillraceError('invalid_config', 'a connection of this type cannot be compared');
  const comparison = new Comparison(choice.comparison, mapping);
  const scratch = await makeScratchFolder();
  try {
    const keys = new ChosenKeys(choice, comparison, scratch.path);
    async function* conditions(rows: RowSet): AsyncGenerator<string> {
      const own = choice.comparison.inOneSession && (await rowsIn(source, comparison.rowsOn('target')));
      await keys.choose(async (use) =>
        own
          ? { source: await use(rows, 'source'), target: await use(own, 'target') }
          : onBothSides((side) => use(side === 'source' ? rows : target, side)),
      );
      if (keys.readsAll) yield '1 = 1';
      for await (const places of keys.batches('source')) yield rows.restriction(places, choice.statuses);
    }
    yield* asPresentRows(masked(source.readChosen(read, comparison.rowsOn('source'), conditions)));
    const marker = (change: string, place: string | null): string =>
      formatRow([...read.columns.map(() => null), change, place]);
    if (keys.readsAll && choice.mends.includes('extra')) yield Buffer.from(marker('T', null));
    for await (const places of keys.batches('target'))
      yield Buffer.from(places.map((one) => marker('D', one)).join(''));
  } finally {
    await scratch.remove();
  }
}

/** Adds the two fields of a compared read to each row of CSV, without parsing its values. */
export async function* asPresentRows(csv: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let isInValue = false;
  for await (const piece of csv) {
    const parts: Uint8Array[] = [];
    let start = 0;
    for (let at = 0; at < piece.length; at++) {
      if (piece[at] === QUOTE) isInValue = !isInValue;
      else if (piece[at] === LINE_END && !isInValue) {
        parts.push(piece.subarray(start, at), PRESENT_ROW_END);
        start = at + 1;
      }
    }
    yield Buffer.concat([...parts, piece.subarray(start)]);
  }
}
