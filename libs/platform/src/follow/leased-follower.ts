import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import {
  type FollowLease,
  type FollowListener,
  followMapping,
  type FollowReport,
  type FollowStore,
  type LocalEnvironment,
} from '#engine';
import { type FollowStatus, MillraceError } from '#model';
import { Ticker } from '../ticker.js';
import { waitAtMost } from '../time-limit.js';
import type { FollowDefinition, FollowDefinitions } from './follow-definitions.js';
import { FollowHistory } from './follow-history.js';
import type { FollowerMetrics } from './follower-metrics.js';
import { stagingOfFollower } from './follower-staging.js';

/** What all followers of a process share. */
export interface FollowerContext {
  store: FollowStore;
  definitions: FollowDefinitions;
  environment: LocalEnvironment;
  metrics: FollowerMetrics;
  log: Logger;
  leaseMs: number;
  /** How long a follower that is asked to stop may take to commit its batch. */
  drainMs: number;
}

const WIND_DOWN_MS = 3_000;
const RECORD_EVERY_MS = 1_000;
/** The runs of a wildcard's tables are gathered for up to this long, so that they share a parent and a notice. */
const LONGEST_GATHERING_MS = 30_000;
/** A target that is down gives every table of a wildcard the same error. */
const MOST_LISTED = 20;

/** Follows one mapping for as long as this process has its lease. */
export class LeasedFollower {
  status?: FollowStatus;
  private readonly log: Logger;
  private readonly stopping = new AbortController();
  private readonly aborting = new AbortController();
  private definition?: FollowDefinition | null;
  private history?: FollowHistory;
  private revision: number;
  private expiry?: NodeJS.Timeout;
  private drainLimit?: NodeJS.Timeout;
  private currentAt?: number;
  private reportedRows = 0;
  private gathered = { runs: 0, since: 0 };

  constructor(
    readonly lease: FollowLease,
    private readonly context: FollowerContext,
  ) {
    this.revision = lease.revision;
    this.log = context.log.child({ mapping: lease.mapping });
  }

  get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  /** Resolves when following has ended. `askedAt` is when the lease was asked for, by `performance.now`. */
  async follow(askedAt: number): Promise<void> {
    const { definitions, metrics } = this.context;
    this.extendLease(askedAt);
    metrics.active.inc();
    try {
      this.definition = await definitions.find(this.lease.mapping);
      if (this.definition && !this.isStopping) await this.followAs(this.definition);
    } catch (error) {
      this.log.error({ error }, 'cannot follow');
    } finally {
      metrics.active.dec();
      // A renewal that is under way must not start the timers again.
      this.stopping.abort();
      this.aborting.abort();
      clearTimeout(this.expiry);
      clearTimeout(this.drainLimit);
    }
  }

  report(): FollowReport {
    const { status, currentAt } = this;
    return {
      token: this.lease.token,
      isFailing: this.history?.isFailing ?? this.lease.isFailing,
      status: status && { ...status, errors: status.errors.slice(0, MOST_LISTED) },
      secondsSinceCurrent: currentAt === undefined ? undefined : (performance.now() - currentAt) / 1000,
      newRows: (status?.rows.read ?? 0) - this.reportedRows,
    };
  }

  /** Call it once the report, which was made at `askedAt`, has been stored and has extended the lease. */
  confirm({ newRows }: FollowReport, askedAt: number): void {
    this.reportedRows += newRows;
    this.extendLease(askedAt);
  }

  /** Stops if the mapping or a connection differs from what is being followed. Saving them unchanged stops nothing. */
  async revise(revision: number): Promise<void> {
    if (revision === this.revision || !this.definition) return;
    const definition = await this.context.definitions.find(this.lease.mapping);
    this.revision = revision;
    if (!isDeepStrictEqual(definition, this.definition)) this.stop('the mapping or a connection has changed');
  }

  /** Lets the batch that is under way commit, for a while. */
  stop(reason: string): void {
    if (this.isStopping) return;
    this.log.info({ reason }, 'follower stopping');
    this.stopping.abort();
    this.drainLimit = setTimeout(() => this.abort('its batch did not commit in time'), this.context.drainMs);
  }

  abort(reason: string): void {
    if (this.aborting.signal.aborted) return;
    this.log.warn({ reason }, 'follower aborted');
    this.aborting.abort(new MillraceError('worker_lost', reason));
    this.stopping.abort();
  }

  /**
   * Without the metadata a follower would not learn that its mapping was deleted, and would make its slot again. So it
   * gives up when its lease ends. The time counts from the request, so it is never later than the database's.
   */
  private extendLease(askedAt: number): void {
    clearTimeout(this.expiry);
    if (this.aborting.signal.aborted) return;
    const leftMs = askedAt + this.context.leaseMs - performance.now();
    this.expiry = setTimeout(() => this.abort('the lease has expired'), Math.max(leftMs, 0));
  }

  private async followAs(definition: FollowDefinition): Promise<void> {
    const { environment, leaseMs } = this.context;
    const history = (this.history = new FollowHistory(definition.mapping, leaseMs, this.lease.isFailing));
    const warn = (error: unknown): void => this.log.warn({ error }, 'cannot record runs');
    const recorder = new Ticker(RECORD_EVERY_MS, () => this.recordGathered(definition, history), warn);
    const staging = stagingOfFollower(environment.staging, this.lease.token);
    const { signal } = this.aborting;
    this.log.info('follower started');
    recorder.start();
    const following = followMapping(definition, { ...environment, staging }, this.listenerFor(history));
    try {
      // A session that hangs must not keep this process from following the mapping again.
      await Promise.race([following, new Promise((resolve) => signal.addEventListener('abort', resolve))]);
      await waitAtMost(WIND_DOWN_MS, following);
    } finally {
      const recorded = recorder.stop().then(() => this.record(definition, history));
      await waitAtMost(WIND_DOWN_MS, recorded.catch(warn));
      this.log.info('follower stopped');
    }
  }

  private listenerFor(history: FollowHistory): FollowListener {
    const { log } = this;
    return {
      stop: this.stopping.signal,
      abort: this.aborting.signal,
      onStatus: (status) => {
        this.noteStatus(status);
        if (!this.isStopping) history.addStatus(status, Date.now());
      },
      onRun: (run, mapping) => {
        const { id: runId, status, rows, error: cause, warnings } = run;
        log[status === 'failed' ? 'error' : 'info'](
          { runId, table: run.mapping, rows, cause, warnings },
          `run ${status}`,
        );
        // The failure of a run that is being stopped says nothing about the mapping.
        if (status === 'succeeded' || !this.isStopping) history.addRun(run, mapping, Date.now());
      },
      onError: (error) => log.warn({ error }, 'trying again'),
      onWarning: (table, warning) => log.warn({ table, warning }, 'follower warns'),
      checkTable: (mapping) => this.context.definitions.checkTable(mapping),
    };
  }

  /** A follower counts the lag from its own start until it has caught up, so a restart must not be believed before. */
  private noteStatus(status: FollowStatus): void {
    if (status.state === 'following') this.currentAt = performance.now() - status.lagSeconds * 1000;
    this.context.metrics.count(status, this.status);
    this.status = status;
  }

  /** Records the picked runs, unless more have come since the last call. */
  private async recordGathered(definition: FollowDefinition, history: FollowHistory): Promise<void> {
    const { runs, since } = this.gathered;
    const { length } = history.picked;
    this.gathered = { runs: length, since: runs === 0 ? Date.now() : since };
    if (length > runs && Date.now() - this.gathered.since < LONGEST_GATHERING_MS) return;
    await this.record(definition, history);
    this.gathered.runs = 0;
  }

  private async record({ mapping }: FollowDefinition, { picked }: FollowHistory): Promise<void> {
    const runs = [...picked];
    if (runs.length > 0) await this.context.store.record(this.lease, mapping, runs);
    picked.splice(0, runs.length);
  }
}
