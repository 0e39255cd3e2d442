import { createHash, randomUUID } from 'node:crypto';
import type { Column, LoadPlan, LoadResult, Plan, State } from '#model';

export interface FileColumn extends Column {
  title?: string;
  width?: number;
}

export const MANIFEST_FORMAT = 1;

/** How many runs a manifest remembers, of those that committed and of those given up. */
export const REMEMBERED_RUNS = 500;

/** How often a row with each mark has been delivered. */
export type Marks = Record<string, number>;

/** All that is known of one table. Publishing the next manifest is what commits a change. */
export interface Manifest {
  format: number;
  sequence: number;
  columns: FileColumn[] | null;
  isEmpty: boolean;
  /** How many rows its files have. Absent if some were written before they were counted. */
  rows?: number;
  states: (State & { marks: Marks })[];
  ledger: { runId: string; result: LoadResult }[];
  /** The ids of plans that may no longer commit. */
  closed: string[];
  /** Only of a Salesforce object: the insert jobs of runs that have not succeeded. `instant` is that of their plan. */
  jobs?: { id: string; rows: number; mapping: string; runId: string; instant: string }[];
  /** What this manifest has committed to, and anyone who finds it undone must do: first remove, then publish. */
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

/** The name says which plan the draft is for, so that a sweep can tell when it is of no more use. */
export function newDraftName({ id }: Plan, { stateKey, expectedVersion }: LoadPlan): string {
  return [tagOf(stateKey.mapping), expectedVersion, id, randomUUID()].join('.');
}

/** Whether the draft's plan can commit no more. */
export function isSpent(draftName: string, { states, closed }: Manifest): boolean {
  const [tag, version, planId = ''] = draftName.split('.');
  return (
    closed.includes(planId) || states.some((state) => tagOf(state.mapping) === tag && state.version > Number(version))
  );
}

function tagOf(mapping: string): string {
  return createHash('sha256').update(mapping).digest('hex').slice(0, 16);
}
