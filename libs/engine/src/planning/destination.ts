import type { Mapping, RunOptions, State, TargetCapabilities, TargetInspection } from '#model';

/** One target of a run, and what is known of it before any source is opened. */
export interface Destination {
  /** Among those of the run. */
  index: number;
  runId: string;
  /** Where its mapping has it. */
  field: string;
  mapping: Mapping;
  sourceAddress?: string;
  options: RunOptions;
  capabilities: TargetCapabilities;
  inspection: TargetInspection;
  /** With no columns if the run makes the table, for the first time or anew. */
  target: TargetInspection;
  /** With no position if the whole source is read again. */
  stored: State;
  /** Why the whole source must be read again. A run over a range leaves that to the next one. */
  reload?: string;
  /** Whether an aggregate computes every group, and not only those that have new rows. */
  computesAllGroups?: boolean;
}
