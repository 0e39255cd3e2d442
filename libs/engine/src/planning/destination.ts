import type { Mapping, Reload, RunOptions, State, TargetCapabilities, TargetInspection } from '#model';

/** One target of a run, and what is known of it before any source is opened. */
export interface Destination {
  /** The index among the run's destinations. */
  index: number;
  runId: string;
  /** The path of this target in the mapping, for messages. */
  field: string;
  mapping: Mapping;
  sourceAddress?: string;
  options: RunOptions;
  capabilities: TargetCapabilities;
  inspection: TargetInspection;
  /** The target as the load will find it. It has no columns if the run creates or recreates the table. */
  target: TargetInspection;
  /** The stored state. Its position is null if the whole source is to be read again. */
  stored: State;
  /** Why the whole source must be compared or read again. A run over a range leaves that to the next run. */
  reload?: Reload;
  /** Set if an earlier plan of this run found that the rows cannot be compared, to the reason. */
  cannotCompare?: string;
  /** Whether an aggregate computes every group, and not only those that have new rows. */
  computesAllGroups?: boolean;
}
