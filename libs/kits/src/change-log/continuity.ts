import { createHash } from 'node:crypto';

// Type aliases, since an interface would not count as JSON.
type Digest = { facts: number; hash: string };

/**
 * Stored with a position, so that the next run can tell whether the log still accounts for every
 * change since.
 */
export type Continuity = Digest & {
  /** The digests of the layout's lists after the first. */
  more?: Digest[];
  /** The result of `ChangeLog.history`. */
  history?: string;
};

export function continuityOf([first = [], ...others]: string[][], history: string): Continuity {
  return { ...digestOf(first), more: others.map(digestOf), history };
}

/**
 * Whether each list is unchanged or has only grown. A list that was not recorded, as for a position
 * set by hand, passes, and so does a layout with no lists.
 */
export function layoutOnlyGrew(before: Continuity | undefined, layout: string[][]): boolean {
  const digests = before && layout.length > 0 ? [before, ...(before.more ?? [])] : [];
  return digests.every(({ facts, hash }, index) => digestOf((layout[index] ?? []).slice(0, facts)).hash === hash);
}

function digestOf(facts: string[]): Digest {
  return { facts: facts.length, hash: shortHash(facts) };
}

export function shortHash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
