import { setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import {
  abandonedSlotWarnings,
  type AtomicUnit,
  atomicUnits,
  DEFAULT_TABLES_AT_ONCE,
  expandMapping,
  type ListedStep,
  type LocalEnvironment,
  type LocalRun,
  newRunId,
  outcomeOfFault,
  refuseRivals,
  runSetLocally,
  TargetTables,
  withProjectFile,
} from '#engine';
import {
  connectionNamesOf,
  isWildcard,
  itemAt,
  type Mapping,
  MillraceError,
  type Run,
  type RunOptions,
  type Workflow,
} from '#model';
import {
  type Choice,
  chooseMappings,
  chooseOne,
  chooseWork,
  connectionsOf,
  type LoadedProject,
  loadProject,
  requireRunOptions,
  type RunFlags,
  runOptionsOf,
} from '#project';
import { makeScratchFolder, openStaging, stagingFolderOf } from '#staging';
import { EXIT } from '../exit-codes.js';
import { type LiveProgress, showProgress } from '../output/live-progress.js';
import { type ReportOptions, reportRun } from '../output/run-report.js';
import { printWarning } from '../output/terminal.js';
import { runGraph } from '../run-graph.js';
import { stopSignal } from '../stop-signal.js';

const DEFAULT_JOBS = 4;
const LOCK_PATIENCE_MS = 60_000;

type Flags = ReportOptions & RunFlags & { concurrency?: number };

/** What all runs of one command share. */
interface Batch {
  file: string;
  project: LoadedProject;
  flags: Flags;
  options: RunOptions;
  environment: LocalEnvironment;
  progress: LiveProgress;
  cancel: AbortSignal;
  inTurn: LimitFunction;
  tables: TargetTables;
  /** The pairs of source and targets that have been searched for abandoned slots. */
  searched: Set<string>;
}

/** A mapping that fails does not stop the rest. */
export async function run(file: string, names: string[], flags: Flags): Promise<void> {
  const project = await loadProject(file);
  const choices = chooseMappings(project, names);
  const options = runOptionsOf(flags);
  requireRunOptions(
    choices.flatMap(({ written }) => (isWildcard(written) ? [] : written)),
    options,
  );
  const concurrency = jobsSetting();
  const cancel = stopSignal();
  setMaxListeners(0, cancel);
  // An S3 location is for the services. Here it would only be slower.
  const scratch = await makeScratchFolder(stagingFolderOf(process.env.MILLRACE_STAGING_URL));
  const progress = await showProgress();
  try {
    const staging = await openStaging(scratch.path);
    const environment = { connectors: project.connectors, staging, concurrency, lockPatienceMs: LOCK_PATIENCE_MS };
    const inTurn = pLimit(flags.concurrency ?? DEFAULT_TABLES_AT_ONCE);
    const batch = {
      file,
      project,
      flags,
      options,
      environment,
      progress,
      cancel,
      inTurn,
      tables: new TargetTables(project.mappings, connectionsOf(project, cancel)),
      searched: new Set<string>(),
    };
    await runAll(chooseWork(project, names), batch);
  } finally {
    progress.stop();
    await scratch.remove();
  }
}

async function runAll(work: (Choice | Workflow)[], batch: Batch): Promise<void> {
  const runs: Promise<unknown>[] = [];
  for (const next of work) {
    if (batch.flags.concurrency === undefined) await Promise.all(runs);
    runs.push(
      ...('written' in next ? await startTables(next, batch) : [(next.atomic ? runAtomic : runWorkflow)(next, batch)]),
    );
  }
  await Promise.all(runs);
}

function runWorkflow({ mappings }: Workflow, batch: Batch): Promise<void> {
  return runGraph(mappings, {
    async run(name) {
      const succeeded = await Promise.all(await startTables(chooseOne(batch.project, name), batch));
      return succeeded.length > 0 && succeeded.every(Boolean);
    },
    skip: (name, error) => reportUnstarted(name, error, null, batch),
  });
}

async function runAtomic({ name: workflow, mappings: steps }: Workflow, batch: Batch): Promise<void> {
  const { project, inTurn } = batch;
  const listed: ListedStep[] = [];
  for (const step of steps) {
    const mappings = stopped(batch) ? [] : await expand(chooseOne(project, step.name), batch);
    if (mappings.length === 0) return;
    listed.push({ ...step, mappings });
  }
  let units: AtomicUnit[];
  try {
    units = atomicUnits(listed, connectionsOf(project));
  } catch (error) {
    throw MillraceError.from(error).at(workflow);
  }
  const mappingsOf = (name: string): Mapping[] => units.find((unit) => unit.name === name)?.mappings ?? [];
  return runGraph(units, {
    run: (name) => inTurn(() => !stopped(batch) && runSet([mappingsOf(name)], batch)),
    skip: (name, error) => mappingsOf(name).forEach((mapping) => reportUnstarted(mapping.name, error, null, batch)),
  });
}

/** Queues the set of its tables, which tells whether all of them succeeded. */
async function startTables(choice: Choice, batch: Batch): Promise<Promise<boolean>[]> {
  const { inTurn } = batch;
  // Only now, since an earlier mapping may have made the tables that a wildcard finds.
  const mappings = await inTurn(() => (stopped(batch) ? [] : expand(choice, batch)));
  const set = mappings.map((mapping) => [mapping]);
  return set.length === 0 ? [] : [inTurn(() => !stopped(batch) && runSet(set, batch))];
}

/** A wildcard that cannot be expanded counts as one run that failed. */
async function expand({ written, name }: Choice, batch: Batch): Promise<Mapping[]> {
  const startedAt = new Date().toISOString();
  try {
    const connections = connectionsOf(batch.project, batch.cancel);
    const mappings = await expandMapping(written, connections, name);
    requireRunOptions(mappings, batch.options);
    for (const mapping of mappings) await refuseRivals(mapping, batch.tables);
    return mappings;
  } catch (thrown) {
    if (stopped(batch)) return [];
    const error = MillraceError.from(thrown);
    if (error.code === 'invalid_config') process.exitCode = EXIT.badUsage;
    reportUnstarted(written.name, error, startedAt, batch);
    return [];
  }
}

/** Each list of mappings commits together. */
async function runSet(set: Mapping[][], batch: Batch): Promise<boolean> {
  const ended: Run[] = [];
  await runSetLocally(
    set.map((mappings) => localRunOf(mappings, ended, batch)),
    batch.environment,
    batch.inTurn.concurrency,
  );
  return ended.every(({ status }) => status === 'succeeded');
}

function localRunOf(mappings: Mapping[], ended: Run[], batch: Batch): LocalRun {
  const mapping = itemAt(mappings, 0);
  const together =
    mappings.length > 1 ? mappings.slice(1).map((other) => ({ id: newRunId(), mapping: other })) : undefined;
  const { project, options, progress, cancel } = batch;
  const told = new Set<string>();
  const onRetry = ({ message, remedy }: MillraceError): void => {
    // A log gets the cause once, from the run's error. Only someone who is watching wonders about a short delay.
    if (told.has(message) || (remedy === 'retry' && !process.stderr.isTTY)) return;
    told.add(message);
    const next = remedy === 'wait' ? 'waiting for it' : 'trying again';
    progress.interrupt(() => printWarning(`${mapping.name}: ${message}; ${next}`));
  };
  return {
    definition: { mapping, together, connections: project.connections, options },
    control: {
      cancel,
      onRetry,
      onWait: (what) => what !== null && progress.interrupt(() => printWarning(`${mapping.name}: waiting for ${what}`)),
      onProgress: (now) => progress.update(mapping.name, now),
    },
    async onEnded(results) {
      ended.push(...results);
      progress.remove(mapping.name);
      for (const [index, result] of results.entries()) {
        // After another failure the servers may not answer, and asking them again would only delay the error.
        const hasAnswered = result.status === 'succeeded' || result.error?.code === 'source_changed';
        const abandoned = hasAnswered ? await slotWarnings(itemAt(mappings, index), batch) : [];
        report({ ...result, warnings: [...result.warnings, ...abandoned] }, batch);
      }
    },
  };
}

async function slotWarnings(mapping: Mapping, { project, searched, cancel }: Batch): Promise<string[]> {
  const pair = JSON.stringify(connectionNamesOf(mapping));
  if (searched.has(pair) || cancel.aborted) return [];
  searched.add(pair);
  return abandonedSlotWarnings(mapping, project.mappings, connectionsOf(project, cancel));
}

function reportUnstarted(mapping: string, error: MillraceError, startedAt: string | null, batch: Batch): void {
  const { status, rows, watermark, ...notes } = outcomeOfFault(error);
  const finishedAt = new Date().toISOString();
  report({ id: newRunId(), mapping, status, rows, watermark, startedAt, finishedAt, ...notes }, batch);
}

function report(result: Run, { file, progress, flags }: Batch): void {
  const warnings = result.warnings.map((warning) => withProjectFile(warning, file));
  const error = result.error && { ...result.error, message: withProjectFile(result.error.message, file) };
  progress.interrupt(() => reportRun({ ...result, warnings, error }, flags));
  if (result.status !== 'succeeded') process.exitCode ||= EXIT.failure;
}

/** Asked before each piece of work, since leaving one undone is a failure even if no run was cancelled. */
function stopped({ cancel }: Batch): boolean {
  if (cancel.aborted) process.exitCode ||= EXIT.failure;
  return cancel.aborted;
}

function jobsSetting(): number {
  const jobs = Number(process.env.MILLRACE_CONCURRENCY || DEFAULT_JOBS);
  if (Number.isInteger(jobs) && jobs >= 1) return jobs;
  throw new MillraceError('invalid_config', 'MILLRACE_CONCURRENCY must be a whole number, 1 or more');
}
