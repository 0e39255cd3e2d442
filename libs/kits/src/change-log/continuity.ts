import { createHash } from 'node:crypto';

// Type aliases, since an interface would not count as JSON.
type Digest = { facts: number; hash: string };

/** What a position keeps in order to tell, on the next run, whether the log still explains every change since. */
export type Continuity = Digest & {
  /** Of the layout's other lists. */
  more?: Digest[];
  /** As `ChangeLog.history` gave it. */
  history?: string;
};

export function continuityOf([first = [], ...others]: string[][], history: string): Continuity {
  return { ...digestOf(first), more: others.map(digestOf), history };
}

/** Whether each list has at most been added to. One that was not recorded, as for a position set by hand, cannot tell. */
export function layoutOnlyGrew(before: Continuity | undefined, layout: string[][]): boolean {
  const digests = before ? [before, ...(before.more ?? [])] : [];
  return digests.every(({ facts, hash }, index) => digestOf((layout[index] ?? []).slice(0, facts)).hash === hash);
}

function digestOf(facts: string[]): Digest {
  return { facts: facts.length, hash: shortHash(facts) };
}

export function shortHash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}
