import type { LimitFunction } from 'p-limit';
import type { Mapping, MillraceError, RunStatus } from '#model';
import type { ControlledRun, RunEnvironment } from '../coordination/run-control.js';
import type { JointOutcome } from '../coordination/run-results.js';
import type { RunSpec } from '../run-spec.js';
import type { RunTree } from './run-tree.js';

/** What differs between the command line and a server: who does the jobs, and where a run is recorded. */
export interface RunHost {
  environment: RunEnvironment;
  /**
   * Limits concurrency. A mapping or a wildcard takes one turn, and a wildcard works on as many tables as there are
   * turns.
   */
  inTurn: LimitFunction;
  /** Marks the runs as running. It leaves out those that have ended, as by a cancel or under an earlier coordinator. */
  begin(specs: RunSpec[]): Promise<BegunRun[]>;
  /** Ends a run that has not begun, unless it has ended. */
  skip(tree: RunTree, error: MillraceError): Promise<void>;
  /** Ends a parent, all of whose children have had their turn. */
  endParent(tree: RunTree): Promise<void>;
  statusOf(id: string): Promise<RunStatus>;
}

export interface BegunRun extends ControlledRun {
  end(outcome: JointOutcome): Promise<void>;
  /** Makes the run of a wildcard the parent of these. Fails with `busy` while one of their tables has another run. */
  addTables(tables: { id: string; mapping: Mapping }[]): Promise<void>;
}
