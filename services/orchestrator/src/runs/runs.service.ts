import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { validate as isUuid } from 'uuid';
import type { RunTree } from '#engine';
import { type Admission, NextRuns, type Page, RunAdmissions, type RunRecord, RunRecords } from '#metadata';
import { hasEnded, type Preview, type Run, type RunOptions } from '#model';
import { Readiness } from '#platform';
import { Problem } from '../api/problem.js';
import { type Summarize, summaryOfOptions } from '../audit/summaries.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { Reconciler } from '../coordination/reconciler.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { blockedProblem } from './blocked-problem.js';
import { leftTargetUnchanged, unusualRunsOf } from './run-facts.js';
import type { RunDetail, RunListQuery, RunsWithOptions } from './run-schemas.js';
import { partOfAtomic, RunTrees } from './run-trees.js';
import { RunWaiters } from './run-waiters.js';

const POLL_STEP_MS = 25;
const LONGEST_POLL_MS = 500;

export interface Trigger {
  kind: 'mapping' | 'workflow';
  name: string;
  options: RunOptions;
  idempotencyKey?: string;
  traceparent?: string;
  summarize?: Summarize;
}

@Injectable()
export class RunsService {
  constructor(
    private readonly records: RunRecords,
    private readonly admissions: RunAdmissions,
    private readonly trees: RunTrees,
    private readonly mappings: MappingsService,
    private readonly reconciler: Reconciler,
    private readonly readiness: Readiness,
    private readonly waiters: RunWaiters,
    private readonly nextRuns: NextRuns,
    private readonly opener: ConnectionOpener,
  ) {}

  page(query: RunListQuery): Promise<Page<Run>> {
    return this.records.page(query);
  }

  async trigger({ kind, name, options, idempotencyKey, traceparent, summarize }: Trigger): Promise<RunDetail> {
    // The key is looked up first, so that a repeated request does not need to reach a wildcard's source.
    const original = idempotencyKey === undefined ? null : await this.records.findRepeated(name, idempotencyKey);
    if (original) return this.detailOf(original);
    const tree = await (kind === 'workflow'
      ? this.trees.ofWorkflow(name, options)
      : this.trees.ofMapping(name, options));
    const effects = summaryOfOptions(await this.unusualRunsOf(tree));
    const run = await this.start(await this.admissions.create({ ...tree, traceparent }, idempotencyKey));
    summarize?.(`started a run of ${kind} "${name}"${effects}`);
    return run;
  }

  async get(id: string, withTables = true): Promise<RunDetail> {
    return this.detailOf(await this.record(id, withTables));
  }

  /** Yields the run repeatedly until it has ended, the client stops waiting or this process stops. */
  async *watch(first: RunDetail, clientWaits: () => boolean): AsyncGenerator<RunDetail> {
    // The run is polled, since another orchestrator may be the one that ends it.
    for (let run = first, polls = 1; ; run = await this.get(run.id), polls++) {
      yield run;
      if (hasEnded(run.status) || !clientWaits() || this.readiness.draining.aborted) return;
      await sleep(Math.min(polls * POLL_STEP_MS, LONGEST_POLL_MS));
    }
  }

  async waitForEnd(first: RunDetail, clientWaits: () => boolean, withTables = true): Promise<RunDetail> {
    if (hasEnded(first.status) || !clientWaits()) return first;
    await this.waiters.wait(first.id, clientWaits);
    return this.get(first.id, withTables);
  }

  async cancel(runId: string): Promise<RunDetail> {
    const { id, status } = await this.get(runId);
    if (hasEnded(status) && status !== 'cancelled') throw Problem.conflict(`run ${id} has already ${status}`);
    const spec = await this.records.spec<RunTree['spec']>(id);
    if ('atomicIn' in spec && spec.atomicIn) throw partOfAtomic(spec.atomicIn, 'cancel');
    await this.records.requestCancel(id);
    return this.get(id);
  }

  async retry(runId: string, traceparent: string | undefined, summarize: Summarize): Promise<RunDetail> {
    const record = await this.record(runId);
    const tree = await this.trees.ofRetry(record);
    const effects = summaryOfOptions(await this.unusualRunsOf(tree));
    const admission = await this.admissions.requeue({ ...tree, traceparent });
    if (!admission) {
      throw Problem.conflict(`run ${record.run.id} has succeeded; only a failed or cancelled run can be retried`);
    }
    const run = await this.start(admission);
    summarize(`retried a run of "${run.mapping}"${effects}`);
    return run;
  }

  /** Lists the runs that a retry would repeat with options: the ones that it keeps, or ones that are held now. */
  async optionsOfRetry(runId: string): Promise<RunsWithOptions> {
    const record = await this.record(runId);
    const isRetriable = ['failed', 'cancelled'].includes(record.run.status);
    return { items: isRetriable ? await this.unusualRunsOf(await this.trees.ofRetry(record)) : [] };
  }

  /** Previews a retry. For a wildcard or a workflow, that covers only the child runs that did not succeed. */
  async planRetry(runId: string): Promise<Preview[]> {
    const { run, children } = await this.record(runId);
    if (run.status === 'succeeded' || run.kind === 'verify') return [];
    const { options = {} } = await this.records.spec<RunTree['spec']>(run.id);
    if (children.length === 0) return this.mappings.plan(run.mapping, options);
    const previews: Preview[] = [];
    for (const child of children) previews.push(...(await this.planRetry(child.id)));
    return previews;
  }

  private async record(id: string, withTables = true): Promise<RunRecord> {
    const record = isUuid(id) && (await this.records.find(id, withTables));
    if (!record) throw Problem.notFound('run', id);
    return record;
  }

  private async unusualRunsOf(tree: RunTree): Promise<RunsWithOptions['items']> {
    return unusualRunsOf(tree, await this.nextRuns.all());
  }

  private async detailOf(record: RunRecord): Promise<RunDetail> {
    const detail = recordedDetailOf(record);
    const hasStopped = ['failed', 'cancelled'].includes(detail.status) && !detail.hasChildren && !detail.kind;
    if (!detail.workflow && !hasStopped) return detail;
    // A run whose record no key opens is still shown, since its error says so.
    const spec = await this.records.spec<RunTree['spec']>(detail.id).catch(() => undefined);
    if (!spec) return detail;
    return 'workflow' in spec
      ? { ...detail, graph: spec.workflow.mappings.map(({ name, needs }) => ({ name, needs })) }
      : { ...detail, targetIsUnchanged: leftTargetUnchanged(detail, spec, this.opener.open(spec.connections)) };
  }

  start(admission: Admission): Promise<RunDetail> {
    if ('blockedBy' in admission) throw blockedProblem(admission);
    this.reconciler.wake();
    return this.detailOf(admission.admitted);
  }
}

function recordedDetailOf({ run, progress, children }: RunRecord): RunDetail {
  if (children.length > 0) return { ...run, phase: null, partitions: [], steps: [], children };
  if (run.hasChildren) return { ...run, phase: null, partitions: [], steps: [] };
  const phase = run.status === 'running' ? (progress?.phase ?? 'planning') : null;
  const steps = (progress?.steps ?? []).map((time) => ({ ...time, finishedAt: time.finishedAt ?? run.finishedAt }));
  return {
    ...run,
    phase,
    partitions: progress?.partitions ?? [],
    steps,
    ...(phase && progress?.waitingFor && { waitingFor: progress.waitingFor }),
  };
}
