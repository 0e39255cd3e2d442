import { itemAt, type LoadPlan, type ReadColumn } from '#model';
import type { Fields } from '#staging';
import type { Marks } from './manifest.js';

/** Tells new rows from those that an earlier run delivered. Of three identical ones after two, one is new. */
export class MarkTally {
  /** Where a row has its marks. */
  readonly places: number[];
  private readonly repeated = new Map<string, number>();
  private readonly recorded = new Map<string, number>();
  private readonly repeat: number;
  private readonly record: number;

  constructor(
    private readonly load: LoadPlan,
    private readonly delivered: Marks,
  ) {
    const { columns } = itemAt(load.inputs, 0);
    const indexOf = (wanted: ReadColumn['role']): number => columns.findIndex(({ role }) => role === wanted);
    [this.repeat, this.record] = [indexOf('repeat'), indexOf('record')];
    this.places = [this.repeat, this.record].filter((index) => index >= 0);
  }

  /** Must see each row that has a mark, once. */
  isNew(fields: Fields): boolean {
    const [repeat, record] = [fields[this.repeat], fields[this.record]];
    if (record) tally(this.recorded, record);
    return !repeat || (this.load.sharesMarks ? 1 : tally(this.repeated, repeat)) > (this.delivered[repeat] ?? 0);
  }

  /** What the next run must know. */
  marks(): Marks {
    const marks = this.load.oldMarks === 'keep' ? { ...this.delivered } : {};
    for (const [mark, copies] of this.recorded) marks[mark] = Math.max(copies, marks[mark] ?? 0);
    return marks;
  }
}

function tally(counts: Map<string, number>, mark: string): number {
  const count = (counts.get(mark) ?? 0) + 1;
  // A copy, since a slice of a chunk's text would keep all of it in memory.
  counts.set(count === 1 ? Buffer.from(mark).toString() : mark, count);
  return count;
}
