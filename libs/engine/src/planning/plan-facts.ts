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
  /** For the next state. */
  checksums: State['checksums'];
  /** Why the whole source must be read. */
  reload?: string;
  /** Set if every group is computed, with what becomes of the target's other groups. */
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
  /** For the next state. */
  round?: number;
  entryChanges?: EntryChanges;
  /** For a load that only inserts: the columns by which it can find a source row in the target. */
  recognizedBy?: ProjectedColumn[];
  /** With no columns if the run makes the table, for the first time or anew. */
  target: MeasuredTarget;
  capabilities: TargetCapabilities;
}
