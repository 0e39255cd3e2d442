import { v7 as uuidv7 } from 'uuid';
import { type Connection, destinationsOf, type Mapping, type Plan, type RunOptions } from '#model';

/** A mapping and its connections as they were when the run was asked for. It holds secrets. */
export interface RunSpec {
  id: string;
  mapping: Mapping;
  connections: Record<string, Connection>;
  options?: RunOptions;
  /** The other runs of an atomic workflow, which this run carries out after its own and commits with it. */
  together?: Member[];
  /** The id of the atomic workflow's run that this one is part of. It can be retried only through that run. */
  atomicIn?: string;
  /** Set for a server's scheduled comparison, which is recorded as a run. */
  kind?: 'verify';
}

export type Member = Pick<RunSpec, 'id' | 'mapping'>;

export function membersOf({ id, mapping, together = [] }: Pick<RunSpec, 'id' | 'mapping' | 'together'>): Member[] {
  return [{ id, mapping }, ...together];
}

/** Every target of the run, in the order of loading. */
export function destinationsOfRun(spec: Pick<RunSpec, 'id' | 'mapping' | 'together'>): Mapping[] {
  return membersOf(spec).flatMap(({ mapping }) => destinationsOf(mapping));
}

/** Where steps look up what their job's ids refer to. */
export interface RunStore {
  spec(runId: string): Promise<RunSpec>;
  plan(runId: string): Promise<Plan | null>;
}

/** A UUID that sorts by time. */
export function newRunId(): string {
  return uuidv7();
}

export function workTableName(runId: string, suffix: string): string {
  return `_millrace_w_${runId.replaceAll('-', '')}_${suffix}`;
}

/** The present time, in the text form of a timestamptz. */
export function currentInstant(): string {
  return new Date().toISOString().replace('T', ' ').replace('Z', '+00');
}
