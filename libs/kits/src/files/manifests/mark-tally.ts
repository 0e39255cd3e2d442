import { isIdempotent, itemAt, type LoadPlan, type ReadColumn } from '#model';
import type { Fields } from '#staging';
import type { Marks } from './manifest.js';

/** Tells new rows from those that an earlier run delivered. Of three identical ones after two, one is new. */
export class MarkTally {
  /** Where a row has its marks. */
  readonly places: number[];
  private readonly repeated = new Map<string, number>();
  private readonly recorded = new Map<string, number>();
  private readonly identities = new Map<string, number>();
  private readonly at: Record<'repeat' | 'record' | 'identity' | 'unrecorded' | 'copy', number>;

  constructor(
    private readonly load: LoadPlan,
    private readonly delivered: Marks,
  ) {
    const { columns } = itemAt(load.inputs, 0);
    const indexOf = (wanted: ReadColumn['role']): number => columns.findIndex(({ role }) => role === wanted);
    this.at = {
      repeat: indexOf('repeat'),
      record: indexOf('record'),
      identity: indexOf('identity'),
      unrecorded: indexOf('unrecorded'),
      copy: indexOf('copy'),
    };
    this.places = Object.values(this.at).filter((index) => index >= 0);
  }

  /** Whether `countIdentity` has any use. */
  get hasIdentities(): boolean {
    return this.at.identity >= 0 && this.at.repeat >= 0;
  }

  /** Once this has seen every row, `isNew` can tell one that was edited from a new one. */
  countIdentity(fields: Fields): void {
    const identity = fields[this.at.identity];
    if (identity && fields[this.at.repeat]) count(this.identities, identity, 0);
  }

  /** Must see each row that has a mark, once. */
  isNew(fields: Fields): boolean {
    const { at, recorded } = this;
    const [repeat, record, copy] = [fields[at.repeat], fields[at.record], Number(fields[at.copy] ?? 0)];
    const identity = fields[at.identity];
    if (record) count(recorded, record, copy);
    if (record && identity) count(recorded, identity, 0);
    // These targets cannot look at the rows that they have, so one that may be among them is not inserted again.
    if (fields[at.unrecorded] && !isIdempotent(this.load.rules)) return false;
    if (identity && (this.identities.get(identity) ?? Infinity) <= (this.delivered[identity] ?? 0)) return false;
    return !repeat || (copy || count(this.repeated, repeat, 0)) > (this.delivered[repeat] ?? 0);
  }

  /** What the next run must know. */
  marks(): Marks {
    const marks = this.load.oldMarks === 'keep' ? { ...this.delivered } : {};
    for (const [mark, copies] of this.recorded) marks[mark] = Math.max(copies, marks[mark] ?? 0);
    return marks;
  }
}

/** Counts one more row with this mark, unless the row has a `copy` number, which then is the count so far. */
function count(counts: Map<string, number>, mark: string, copy: number): number {
  const before = counts.get(mark);
  const now = copy > 0 ? Math.max(copy, before ?? 0) : (before ?? 0) + 1;
  // A copy of the text, since a slice of a chunk would keep all of that in memory.
  counts.set(before === undefined ? Buffer.from(mark).toString() : mark, now);
  return now;
}
