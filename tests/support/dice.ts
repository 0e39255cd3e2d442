import { createHash } from 'node:crypto';
import { itemAt } from '#model';

/** The same seed and purpose give the same throws, however other dice are used meanwhile. */
export class Dice {
  private throws = 0;

  constructor(
    private readonly seed: number,
    private readonly purpose: string,
  ) {}

  /** A whole number from 0. */
  below(limit: number): number {
    return createHash('sha256').update(`${this.seed} ${this.purpose} ${this.throws++}`).digest().readUInt32BE() % limit;
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<T>(items: readonly T[]): T {
    return itemAt(items, this.below(items.length));
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.below(left.length), 1));
  }
}
