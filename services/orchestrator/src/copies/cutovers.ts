import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { Inject, Injectable } from '@nestjs/common';
import { Catalog, Copies, type CutoverLease, History, RunAdmissions } from '#metadata';
import { hasEnded, MillraceError, type Run, runCancelled, type Verification } from '#model';
import { Telemetry, Ticker } from '#platform';
import type { LoadedProject } from '#project';
import { type Cutover, cutOver } from '#project/copy';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { FollowsService } from '../follows/follows.service.js';
import { cuttingOverProblem, MappingsService, requireMapping } from '../mappings/mappings.service.js';
import { RunTrees } from '../runs/run-trees.js';
import { RunsService } from '../runs/runs.service.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';
import type { ServedCutover } from './copy-schemas.js';
import { projectOf } from './served-project.js';

const MOST_LISTED = 100;
const LONGEST_BEAT_MS = 1000;

interface Attempt {
  lease: CutoverLease;
  project: LoadedProject;
  repair?: boolean;
  /** Filled in as the cutover goes on. */
  report: ServedCutover;
  cancel: AbortController;
}

/** Carries out cutovers. One outlasts its request, since comparing a database can take longer than a client waits. */
@Injectable()
export class Cutovers {
  private readonly underWay = new Map<Attempt, Promise<void>>();

  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly catalog: Catalog,
    private readonly copies: Copies,
    private readonly history: History,
    private readonly admissions: RunAdmissions,
    private readonly mappings: MappingsService,
    private readonly follows: FollowsService,
    private readonly runs: RunsService,
    private readonly trees: RunTrees,
    private readonly opener: ConnectionOpener,
    private readonly telemetry: Telemetry,
  ) {}

  async stop(): Promise<void> {
    for (const { cancel } of this.underWay.keys()) cancel.abort();
    await Promise.all(this.underWay.values());
  }

  async begin(name: string, repair?: boolean): Promise<ServedCutover> {
    const project = await this.catalog.read(async (view) => {
      const mapping = await requireMapping(view, name);
      return projectOf(mapping, await view.connectionsOf(mapping), this.opener.connectors);
    });
    await this.mappings.requireIdle(name, true);
    const lease = { mapping: name, token: randomUUID(), seconds: this.settings.MILLRACE_LEASE_SECONDS };
    const report: ServedCutover = {
      status: 'running',
      startedAt: new Date().toISOString(),
      finishedAt: null,
      runId: null,
      compared: 0,
      rows: 0,
      unequal: [],
      changing: [],
      droppedSlots: [],
      error: null,
    };
    if (!(await this.copies.beginCutover(lease, report))) throw cuttingOverProblem(name);
    const attempt = { lease, project, repair, report, cancel: new AbortController() };
    setMaxListeners(Infinity, attempt.cancel.signal);
    this.underWay.set(
      attempt,
      this.carryOut(attempt).finally(() => this.underWay.delete(attempt)),
    );
    return report;
  }

  /** Never rejects. If the end cannot be recorded, the lease lapses, and the cutover shows as interrupted. */
  private async carryOut(attempt: Attempt): Promise<void> {
    const { lease, report, cancel } = attempt;
    const log = this.telemetry.log.child({ mapping: lease.mapping });
    const warn = (error: unknown): void => log.warn({ error }, 'cannot record a cutover');
    const renew = async (): Promise<void> => {
      if (!(await this.copies.renewCutover(lease, report))) cancel.abort();
    };
    const renewal = new Ticker(Math.min(LONGEST_BEAT_MS, (lease.seconds * 1000) / 4), renew, warn);
    renewal.start();
    let result: Cutover | undefined;
    let ending: Partial<ServedCutover>;
    try {
      result = await this.follows.whileStopped([lease.mapping], () => this.cutOver(attempt));
      const [error = null] = result.runs.flatMap((run) => (run.error?.code === 'cancelled' ? [] : (run.error ?? [])));
      const { status, changing, droppedSlots } = result;
      ending = { status, changing: changing.slice(0, MOST_LISTED), droppedSlots, error };
    } catch (thrown) {
      const { code, message } = MillraceError.from(thrown);
      ending = cancel.signal.aborted ? { status: 'interrupted' } : { status: 'failed', error: { code, message } };
    }
    await renewal.stop();
    if (result?.verifications.length)
      await this.history.recordComparison(lease.mapping, result.verifications).catch(warn);
    const ended = { ...report, ...ending, finishedAt: new Date().toISOString() };
    await this.copies.endCutover(lease, ended, result?.cutOverAt).catch(warn);
    log.info({ status: ended.status }, 'cutover ended');
  }

  private async cutOver(attempt: Attempt): Promise<Cutover> {
    const { lease, project, repair, report, cancel } = attempt;
    const result = await cutOver(project, lease.mapping, {
      cancel: cancel.signal,
      repair,
      drain: () => this.drain(attempt),
      onVerified: (verification) => note(report, verification),
    });
    if (result.cutOverAt === null) return result;
    // This comes before the follower may go on, which would only fail on tables that now belong to the application.
    await this.mappings
      .unfollow(lease.mapping)
      .catch((error: unknown) =>
        this.telemetry.log.warn({ mapping: lease.mapping, error }, 'cannot end following after a cutover'),
      );
    return result;
  }

  /** Runs the mapping although it is followed, which is safe since its follower is kept stopped. */
  private async drain({ lease, report, cancel: { signal } }: Attempt): Promise<Run[]> {
    let run = await this.runs.start(await this.admissions.create(await this.trees.ofStored(lease.mapping, {})));
    report.runId = run.id;
    run = await this.runs.waitForEnd(run, () => !signal.aborted);
    if (hasEnded(run.status)) return run.children ?? [run];
    // The wait also ends when this process begins to stop.
    throw runCancelled();
  }
}

/** The keys of differing rows are left out, since the record is not encrypted. */
function note(report: ServedCutover, { mapping, status, rows, error }: Verification): void {
  report.compared++;
  report.rows += rows.source;
  if (status === 'equal' || report.unequal.length >= MOST_LISTED) return;
  const { missing, extra, different } = rows;
  report.unequal.push({ mapping, result: status, found: { missing, extra, different }, error });
}
