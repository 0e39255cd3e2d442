import { createHash, randomUUID } from 'node:crypto';
import type { Column, LoadPlan, LoadResult, Plan, State } from '#model';

export interface FileColumn extends Column {
  title?: string;
  width?: number;
}

export const MANIFEST_FORMAT = 1;

/** How many runs a manifest remembers, of those that committed and of those given up. */
export const REMEMBERED_RUNS = 500;

/** How many times a row with each row hash has been delivered. */
export type HashCounts = Record<string, number>;

/** All that is known of one table. Publishing the next manifest is what commits a change. */
export interface Manifest {
  format: number;
  sequence: number;
  columns: FileColumn[] | null;
  isEmpty: boolean;
  /** How many rows the table's files have. Absent if some were written before rows were counted. */
  rows?: number;
  /** Stored manifests have each mapping's row hashes under the key `marks`. */
  states: (State & { marks: HashCounts })[];
  ledger: { runId: string; result: LoadResult }[];
  /** The ids of plans that may no longer commit. */
  closed: string[];
  /**
   * Used only for a Salesforce object: the insert jobs of runs that have not succeeded. `instant`
   * is their plan's.
   */
  jobs?: { id: string; rows: number; mapping: string; runId: string; instant: string }[];
  /**
   * The file changes that this manifest commits to. Any process that finds them unfinished must
   * apply them, removals first.
   */
  removals: string[];
  publications: Publication[];
}

export interface Publication {
  draft: string;
  path: string;
}

export const NO_MANIFEST: Manifest = {
  format: MANIFEST_FORMAT,
  sequence: 0,
  columns: null,
  isEmpty: true,
  states: [],
  ledger: [],
  closed: [],
  removals: [],
  publications: [],
};

export function stateIn({ states }: Manifest, mapping: string): Manifest['states'][number] | undefined {
  return states.find((state) => state.mapping === mapping);
}

export function resultIn({ ledger }: Manifest, runId: string | undefined): LoadResult | null {
  return ledger.find((entry) => entry.runId === runId)?.result ?? null;
}

/** Names a draft after its plan, so that a sweep can tell when the draft is no longer needed. */
export function newDraftName({ id }: Plan, { stateKey, expectedVersion }: LoadPlan): string {
  return [tagOf(stateKey.mapping), expectedVersion, id, randomUUID()].join('.');
}

/** Whether the draft's plan can no longer commit. */
export function isObsolete(draftName: string, { states, closed }: Manifest): boolean {
  const [tag, version, planId = ''] = draftName.split('.');
  return (
    closed.includes(planId) || states.some((state) => tagOf(state.mapping) === tag && state.version > Number(version))
  );
}

function tagOf(mapping: string): string {
  return createHash('sha256').update(mapping).digest('hex').slice(0, 16);
}
