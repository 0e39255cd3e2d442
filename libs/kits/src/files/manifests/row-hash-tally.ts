import { ambiguousEdit, hasPreciseCursor, isIdempotent, itemAt, type LoadPlan, type ReadColumn } from '#model';
import type { Fields } from '#staging';
import type { HashCounts } from './manifest.js';

/** For each identity or cursor value, how many copies there are of each row that has it. */
type Groups = Map<string, Map<string, number>>;

/**
 * Uses row hashes to tell new rows from those that an earlier run delivered. Copies are counted: if
 * two identical rows were delivered and three are read, one is new.
 */
export class RowHashTally {
  /** The indexes of the fields that hold row hashes. */
  readonly places: number[];
  private readonly repeated = new Map<string, number>();
  private readonly recorded = new Map<string, number>();
  private readonly repeatedGroups: Groups = new Map();
  private readonly recordedGroups: Groups = new Map();
  private edited?: Set<string>;
  private readonly groupsByCursor: boolean;
  private readonly at: Record<'repeat' | 'record' | 'group' | 'unrecorded' | 'copy', number>;

  constructor(
    private readonly load: LoadPlan,
    private readonly delivered: HashCounts,
  ) {
    const { columns } = itemAt(load.inputs, 0);
    const indexOf = (wanted: ReadColumn['role']): number => columns.findIndex(({ role }) => role === wanted);
    this.groupsByCursor = indexOf('tie') >= 0;
    this.at = {
      repeat: indexOf('repeat'),
      record: indexOf('record'),
      group: indexOf(this.groupsByCursor ? 'tie' : 'identity'),
      unrecorded: indexOf('unrecorded'),
      copy: indexOf('copy'),
    };
    this.places = Object.values(this.at).filter((index) => index >= 0);
  }

  /** Whether the rows must be passed to `countIdentity` first. */
  get hasIdentities(): boolean {
    return this.at.group >= 0 && this.at.repeat >= 0;
  }

  /**
   * Counts a row in a first pass. After that pass, `isNew` can tell an edited row from a new one.
   */
  countIdentity(fields: Fields): void {
    this.countInGroup(this.repeatedGroups, fields, fields[this.at.repeat]);
  }

  /**
   * Must be called once for each row that has a row hash. Throws if edited rows cannot be told from
   * new ones.
   */
  isNew(fields: Fields): boolean {
    const { at } = this;
    const [repeat, record, copy] = [fields[at.repeat], fields[at.record], Number(fields[at.copy] ?? 0)];
    if (record) count(this.recorded, record, copy);
    this.countInGroup(this.recordedGroups, fields, record);
    // These targets cannot query their rows, so a row that may already be there is not inserted
    // again.
    if (fields[at.unrecorded] && !isIdempotent(this.load.rules)) return false;
    if ((this.edited ??= this.editedGroups()).has(fields[at.group] ?? '')) return false;
    return !repeat || (copy || count(this.repeated, repeat, 0)) > (this.delivered[repeat] ?? 0);
  }

  /** The row hashes to store for the next run. */
  hashes(): HashCounts {
    const { oldHashes } = this.load;
    const old = oldHashes === 'drop' ? [] : Object.entries(this.delivered);
    const hashes = Object.fromEntries(old.filter(([, copies]) => oldHashes === 'keep' || copies > 0));
    for (const [hash, copies] of this.recorded) hashes[hash] = Math.max(copies, hashes[hash] ?? 0);
    for (const [hash, contents] of this.recordedGroups) {
      const copies = sum([...contents.values()]);
      hashes[hash] = this.groupsByCursor ? -copies : Math.max(copies, hashes[hash] ?? 0);
    }
    return hashes;
  }

  private countInGroup(groups: Groups, fields: Fields, content?: string | null): void {
    const group = fields[this.at.group];
    if (!group || !content) return;
    const contents = groups.get(group) ?? new Map<string, number>();
    if (contents.size === 0) groups.set(detached(group), contents);
    count(contents, content, Number(fields[this.at.copy] ?? 0));
  }

  /**
   * Finds the groups whose rows were edited, by the rule that `passOverEditedRows` applies in a
   * database.
   */
  private editedGroups(): Set<string> {
    const edited = new Set<string>();
    const isPrecise = hasPreciseCursor(itemAt(this.load.inputs, 0));
    for (const [hash, contents] of this.repeatedGroups) {
      const [copies, delivered] = [sum([...contents.values()]), Math.abs(this.delivered[hash] ?? 0)];
      const known = sum([...contents].map(([content, found]) => Math.min(found, this.delivered[content] ?? 0)));
      if (known >= copies || known >= delivered) continue;
      const isEdited = this.groupsByCursor ? copies === delivered && (isPrecise || copies === 1) : copies <= delivered;
      if (!isEdited) throw ambiguousEdit();
      edited.add(hash);
    }
    return edited;
  }
}

/**
 * Counts one more row with this hash and returns the count. A row's `copy` number, if it has one,
 * is the count so far.
 */
function count(counts: Map<string, number>, hash: string, copy: number): number {
  const before = counts.get(hash);
  const now = copy > 0 ? Math.max(copy, before ?? 0) : (before ?? 0) + 1;
  counts.set(before === undefined ? detached(hash) : hash, now);
  return now;
}

/** Copies the text, since a slice of a chunk would keep the whole chunk in memory. */
function detached(text: string): string {
  return Buffer.from(text).toString();
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
