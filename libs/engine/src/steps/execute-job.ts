import { type ConnectorRegistry, itemAt, MillraceError } from '#model';
import type { StagingStore } from '#staging';
import { Connections } from '../connections.js';
import { planRun, type PlanSettings } from '../planning/plan-run.js';
import { destinationsOfRun, type RunSpec, type RunStore } from '../run-spec.js';
import { buildStep, describeStep } from '../structure/structure-steps.js';
import { applyEarly, applyLoads, type CommitOfPlan } from './apply-loads.js';
import { executeBundle } from './execute-bundle.js';
import { extractTogether, type ReadOfPlan } from './extract-together.js';
import type { Extracted, Job, JobControl, Step, StepResults } from './job.js';
import { PlanSteps } from './plan-steps.js';

export interface StepEnvironment {
  connectors: ConnectorRegistry;
  staging: StagingStore;
  runs: RunStore;
  /** How many jobs the worker does at once. */
  concurrency: number;
}

/** The number of early ingests and applies that are running in this process. */
let earlyJobs = 0;

/** Does one job. Any job may be repeated, late or at the same time as itself, without changing the outcome. */
export async function executeJob(
  job: Job,
  environment: StepEnvironment,
  control: JobControl,
  shared?: Connections,
): Promise<StepResults[Step]> {
  const { connectors, staging, runs, concurrency } = environment;
  const { signal } = control;
  signal.throwIfAborted();
  if (job.step === 'bundle') {
    return executeBundle(job, environment, signal, (one, session) => executeJob(one, environment, { signal }, session));
  }
  const spec = await runs.spec(job.runId);
  const connections = shared ?? new Connections(connectors, spec.connections, signal);
  if (job.step === 'inspect') {
    const mapping = itemAt(destinationsOfRun(spec), job.destination ?? 0);
    return attributedTo(mapping.name, connections.inspectTarget(mapping, job.runId, spec.together !== undefined));
  }
  if (job.step === 'plan') {
    const { planId, targets, options, sharesInstant } = job.request;
    const reloads = new Map(job.request.reloads);
    const stage: PlanSettings['stage'] = (plan, read, source) =>
      new PlanSteps(plan, destinationsOfRun(spec), connections, staging).stage(source, read, 0, () => undefined);
    const settings = { planId, sharesInstant, reloads, stage };
    return (await planRun({ ...spec, options }, targets, connections, 'run', settings)).plan;
  }
  if (job.step === 'find_joins') {
    const { source } = spec.mapping;
    return connections.withSource(source.connection, async (session) => (await session.joinedTo?.(source)) ?? []);
  }
  if (job.step === 'describe_structure') return describeStep(job, runs, staging, connections);
  if (job.step === 'build_structure') return buildStep(job, staging, connections);
  const onProgress = (volume: Extracted): void => {
    connections.noteProgress();
    control.onProgress?.(volume);
  };
  const stepsOf = async (run: RunSpec): Promise<PlanSteps> => {
    const plan = await runs.plan(run.id);
    if (plan?.id !== job.planId) throw new MillraceError('plan_outdated', 'the run has been planned again');
    return new PlanSteps(plan, destinationsOfRun(run), connections, staging, onProgress, control.signal);
  };
  const steps = await stepsOf(spec);
  // Such a job lasts as long as an extract, so it must not take the last job slot or a limited connection's session.
  const early = async <T>(commit: number, action: () => Promise<T>): Promise<T | null> => {
    if (earlyJobs >= concurrency - 1 || connections.isLimited(itemAt(steps.plan.commits, commit).connection))
      return null;
    earlyJobs++;
    return action().finally(() => earlyJobs--);
  };
  switch (job.step) {
    case 'prepare':
      return steps.prepare(job.commit, job.loads);
    case 'extract': {
      if (!job.others) return attributedTo(steps.ownerOf(job.read), steps.extract(job.read, job.partition));
      const reads: ReadOfPlan[] = [{ steps, read: job.read }];
      for (const { runId, read } of job.others) reads.push({ steps: await stepsOf(await runs.spec(runId)), read });
      return extractTogether(reads, onProgress);
    }
    case 'compare':
      return attributedTo(steps.ownerOf(job.read), steps.answer(job.read, job.question));
    case 'transform':
      return attributedTo(steps.ownerOf(job.read), steps.transform(job.read));
    case 'ingest':
      return attributedTo(steps.ownerOf(job.read), steps.ingest(job.commit, job.read, job.partition));
    case 'early_ingest':
      return early(job.commit, () => steps.ingestEarly(job.commit, job.read, job.partition, control.signal));
    case 'early_apply':
      return early(job.commit, () => applyEarly({ steps, commit: job.commit }));
    case 'apply': {
      const commits: CommitOfPlan[] = [{ steps, commit: job.commit }];
      for (const { runId, commit } of job.others ?? [])
        commits.push({ steps: await stepsOf(await runs.spec(runId)), commit });
      return applyLoads(commits);
    }
    case 'finish':
      return steps.finish(job.commit, job.ownOnly);
  }
}

/** Attributes any error of the work to this mapping, since a run may load several. */
function attributedTo<T>(mapping: string, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof MillraceError ? error.of(mapping) : error;
  });
}
