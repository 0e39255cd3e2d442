import type {
  Mapping,
  PreparedRead,
  RunOptions,
  SourceDescription,
  SourceSelection,
  State,
  TargetCapabilities,
} from '#model';
import type { MeasuredTarget } from './column-sizing.js';
import type { ProjectedColumn, Projection } from './projection.js';

/** What has changed in the entries of a join or an aggregate that the position does not show. */
export interface EntryChanges {
  /** The checksums to store in the next state. */
  checksums: State['checksums'];
  /** Why the whole source must be read. */
  reload?: string;
  /** Set if every group is computed. `absent` says what becomes of the target's other groups. */
  allGroups?: { absent: 'delete' | 'keep' | 'refuse' };
}

/** All that a load is made from. */
export interface PlanFacts {
  mapping: Mapping;
  selection: SourceSelection;
  options: RunOptions;
  source: SourceDescription;
  projection: Projection;
  read: PreparedRead;
  fingerprint: string | null;
  state: State;
  /** The number of this read of a shared feed, to store in the next state. */
  round?: number;
  entryChanges?: EntryChanges;
  /** Whether the only target takes the rows of one table or query, with no transformation. */
  isCopy?: boolean;
  /** The columns by which a load that only inserts can find a source row in the target. */
  recognizedBy?: ProjectedColumn[];
  /** The target as the load will find it. It has no columns if the run creates or recreates the table. */
  target: MeasuredTarget;
  capabilities: TargetCapabilities;
}
