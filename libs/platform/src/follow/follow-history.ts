import { newRunId, type RecordedRun, runOf } from '#engine';
import { changeFeedOf, type FollowStatus, type Mapping, NO_ROWS, type Run } from '#model';

/** A table whose error keeps changing is recorded no more often than this. */
const FAILURE_PAUSE_MS = 10 * 60_000;
/** Nor is a table that is read from a log and keeps needing ordinary runs. */
const RELOAD_PAUSE_MS = 3600_000;

/**
 * Picks what a follower adds to the history of runs: first loads, mends, new warnings, and the beginning and end of
 * each failure. Batches and plain repeats are left out, since they come without end.
 */
export class FollowHistory {
  /** The runs that have been picked and not yet stored. */
  readonly picked: RecordedRun[] = [];
  private readonly latest = new Map<string, { run: Run; at: number }>();
  private retryingSince?: number;

  /** A fault outside a run counts as a failure once it has lasted for `patienceMs`. */
  constructor(
    private readonly followed: Mapping,
    private readonly patienceMs: number,
    /** Whether a failure has been recorded, and has not ended since. */
    public isFailing: boolean,
  ) {}

  addRun(run: Run, mapping: Mapping, now: number): void {
    if (this.isNews(run, mapping, now)) this.pick(run, mapping, now);
  }

  addStatus({ state, errors, watermark }: FollowStatus, now: number): void {
    const { followed } = this;
    const outcome = { rows: NO_ROWS, watermark, warnings: [], error: null };
    // A table that is joined to one that failed has an error too, which does not name the cause.
    const fault = errors.find(({ code }) => code !== 'cancelled') ?? errors[0];
    if (fault) {
      this.retryingSince ??= now;
      if (this.isFailing || now - this.retryingSince < this.patienceMs) return;
      const { mapping, ...error } = fault;
      const message = mapping === followed.name ? error.message : `${mapping}: ${error.message}`;
      const failed = { ...outcome, status: 'failed' as const, error: { ...error, message } };
      return this.pick(
        runOf(newRunId(), followed.name, failed, new Date(this.retryingSince).toISOString()),
        followed,
        now,
      );
    }
    this.retryingSince = undefined;
    if (!this.isFailing || state !== 'following') return;
    const failed = [...this.latest].filter(([, { run }]) => run.status === 'failed');
    // If runs have ended every failure, the history already shows the recovery.
    if (failed.length > 0 || this.latest.size === 0) {
      const recovery = runOf(
        newRunId(),
        followed.name,
        { ...outcome, status: 'succeeded' },
        new Date(now).toISOString(),
      );
      for (const [name] of failed) this.latest.set(name, { run: recovery, at: now });
      this.pick(recovery, followed, now);
    }
    this.isFailing = false;
  }

  private isNews(run: Run, mapping: Mapping, now: number): boolean {
    if (run.status === 'cancelled') return false;
    const before = this.latest.get(run.mapping);
    if (run.status === 'failed') {
      if (before?.run.status !== 'failed') return true;
      return run.error?.code !== before.run.error?.code && now - before.at >= FAILURE_PAUSE_MS;
    }
    if (!before || before.run.status === 'failed') return true;
    const known = remarksOf(before.run);
    if (remarksOf(run).some((remark) => !known.includes(remark))) return true;
    const { inserted, updated, deleted } = run.rows;
    return changeFeedOf(mapping) === 'cdc' && inserted + updated + deleted > 0 && now - before.at >= RELOAD_PAUSE_MS;
  }

  private pick(run: Run, mapping: Mapping, now: number): void {
    this.latest.set(run.mapping, { run, at: now });
    this.picked.push({ run, mapping });
    this.isFailing ||= run.status === 'failed';
  }
}

/** Counts and positions are taken out of the warnings, since they differ each time that one is repeated. */
function remarksOf({ warnings, rows }: Run): string[] {
  const texts = warnings.map((warning) => warning.replace(/\b[\dA-F]+\/[\dA-F]+\b|\d+/g, ''));
  return rows.rejected > 0 ? [...texts, 'rejected'] : texts;
}
