import { MillraceError } from './error.js';

/** Why a mapping's position no longer accounts for its target, so that a run must look at the whole source. */
export interface Reload {
  reason: string;
  /**
   * Set if the position is lost. Nothing then shows what has happened to the rows, and the source or the target may even
   * be the wrong one, so `options.maxDeletePercent` applies.
   */
  isLost?: boolean;
  /** Set if the source's ordinary work causes it, as a cascade does, so that the run does not warn of it. */
  isRoutine?: boolean;
}

/** Thrown by a read of changes that the log turns out not to have. The engine plans the run again, to compare. */
export class ChangesUnknown extends MillraceError {
  constructor(readonly reload: Reload) {
    super('plan_outdated', reload.reason);
  }
}
