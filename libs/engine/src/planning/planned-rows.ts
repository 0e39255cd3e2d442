import type { State } from '#model';
import type { Destination } from './destination.js';
import type { PlanFacts } from './plan-facts.js';

/** A destination whose source has been described, so that it is known where its run starts. */
export interface StartedDestination extends Destination {
  state: State;
  fingerprint: string | null;
}

/** The rows that one destination gets, whether they are copied or transformed. */
export interface PlannedRows {
  facts: Pick<
    PlanFacts,
    'mapping' | 'selection' | 'source' | 'projection' | 'read' | 'recognizedBy' | 'entryChanges' | 'isCopy'
  >;
  /** The index among the plan's reads. */
  readIndex: number;
  /** Whether a query in the target produces the rows, so that they need not leave it. */
  isMadeInTarget?: boolean;
}
