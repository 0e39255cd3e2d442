import { type Run, runCancelled, totalCleared, totalRows, totalStructure, wasSkipped } from '#model';
import type { RunOutcome } from '../coordination/run-results.js';

/** Sums up the runs of a wildcard's tables, or of a workflow's mappings. */
export function outcomeOfRuns(children: Run[]): RunOutcome {
  const options = children.find((child) => child.options)?.options;
  const outcome = {
    watermark: null,
    warnings: [],
    error: null,
    rows: totalRows(children),
    cleared: totalCleared(children),
    options,
    structure: totalStructure(children),
  };
  const failed = children.filter(({ status }) => status === 'failed');
  const [first] = failed;
  if (first?.error) {
    const message = `${failed.length} of ${children.length} runs failed; ${first.mapping}: ${first.error.message}`;
    return { ...outcome, status: 'failed', error: { ...first.error, message } };
  }
  const cancelled = children.filter(({ status }) => status === 'cancelled');
  const [next] = cancelled;
  if (!next) return { ...outcome, status: 'succeeded' };
  const error = runCancelled().toJSON();
  // All are skipped ones when the run that had failed has been retried alone.
  if (cancelled.every(wasSkipped)) {
    const others = cancelled.length > 1 ? ` and ${cancelled.length - 1} more` : '';
    error.message = `not run yet: "${next.mapping}"${others}; retry this run to go on`;
  }
  return { ...outcome, status: 'cancelled', error };
}
