import { type Run, totalRows, totalStructure } from '#model';
import { connectionsOf } from '#project';
import { COPY_MAPPING, type PreparedCopy, prepareCopy, runCopy, saveCopy, takeOverTables } from '#project/copy';
import { EXIT } from '../exit-codes.js';
import { showCopyProgress } from '../output/copy-progress.js';
import { showProgress } from '../output/live-progress.js';
import type { ReportOptions } from '../output/run-report.js';
import { type StructurePrinter, structurePrinter } from '../output/structure-report.js';
import { count, printError, printSuccess, printWarning } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';
import { type CopyFlags, requestOf } from './copy-flags.js';
import { withPipes } from './copy-pipes.js';
import { printCopyPlan } from './copy-plan.js';
import { cutOverAndReport } from './cutover.js';
import { follow, watcherFor } from './run.js';

/** How one copy reports. Its load and its follower share a printer, so that nothing is listed twice. */
interface Report extends ReportOptions {
  printStructure: StructurePrinter;
}

export async function copy(source: string, target: string, flags: CopyFlags): Promise<void> {
  const cancel = stopSignal();
  // Advice that needs a project file names the saved one, if there is one.
  const file = flags.save ?? 'FILE';
  const succeeded = await withPipes(await requestOf(source, target, flags), flags, cancel, async (request) => {
    const prepared = await prepareCopy(request, { cancel, forCutover: flags.cutover });
    if (flags.save !== undefined) await save(prepared, flags.save);
    if (flags.plan) return printCopyPlan(prepared, file, flags);
    await takeOverTables(prepared, cancel);
    const labels = new Map(prepared.tables.map(({ mapping, name }) => [mapping.name, name]));
    if (flags.cutover) return cutOverAndReport(prepared.project, file, COPY_MAPPING, { ...flags, labels }, cancel);
    const report = { json: flags.json, labels, printStructure: structurePrinter() };
    const isLoaded = await load(prepared, file, report, cancel);
    if (isLoaded && flags.follow) await keepCurrent(prepared, file, report, cancel);
    if (flags.follow && (cancel.aborted || !isLoaded)) warnOfSlot(prepared);
    return isLoaded || (flags.follow === true && cancel.aborted);
  });
  if (!succeeded) process.exitCode ||= EXIT.failure;
}

async function save(prepared: PreparedCopy, file: string): Promise<void> {
  const variables = await saveCopy(prepared, file);
  const secrets = variables.length > 0 ? `; to run it, set ${variables.join(', ')}` : '';
  console.error(`Saved the project as ${file}${secrets}`);
}

async function load(prepared: PreparedCopy, file: string, report: Report, cancel: AbortSignal): Promise<boolean> {
  const startedAt = Date.now();
  const tables = new Map(
    prepared.tables.map(({ mapping, name, estimatedRows }) => [mapping.name, { name, estimatedRows }]),
  );
  const progress = await showCopyProgress(tables);
  const watcher = watcherFor(file, report, progress, []);
  const runs: Run[] = [];
  const succeeded = await runCopy(prepared, cancel, {
    ...watcher,
    onEnded(run, isRefused) {
      runs.push(run);
      // The summary counts the tables that an interruption leaves undone.
      if (report.json || run.status !== 'cancelled' || !cancel.aborted) watcher.onEnded(run, isRefused);
    },
    onSecondPass: () =>
      progress.interrupt(() => printWarning('some tables were read again, so all are now brought to one instant')),
  }).finally(() => progress.stop());
  if (!report.json) printSummary(prepared, runs, Date.now() - startedAt, report);
  else for (const { kind, name, reason } of prepared.notCarried) printWarning(`${kind} ${name}: ${reason}`);
  return succeeded;
}

function printSummary({ tables, notCarried }: PreparedCopy, runs: Run[], elapsedMs: number, report: Report): void {
  const latest = [...new Map(runs.map((run) => [run.mapping, run])).values()];
  const done = latest.filter(({ status }) => status === 'succeeded').length;
  const structure = totalStructure([...runs, { structure: { statements: [], notCarried } }]);
  report.printStructure([{ structure }]);
  if (done < tables.length) {
    const undone = `${count(tables.length - done)} of ${count(tables.length, 'table')} unfinished`;
    return printError(`the copy stopped with ${undone}; what is loaded stays, and the same line goes on from there`);
  }
  const { inserted, updated, deleted } = totalRows(runs);
  const changes = Object.entries({ updated, deleted }).flatMap(([what, rows]) =>
    rows > 0 ? `${count(rows)} ${what}` : [],
  );
  const rows = [`${count(inserted, 'row')} inserted`, ...changes].join(', ');
  printSuccess(`Copied ${count(tables.length, 'table')} in ${(elapsedMs / 1000).toFixed(1)} s: ${rows}`);
}

async function keepCurrent(prepared: PreparedCopy, file: string, report: Report, cancel: AbortSignal): Promise<void> {
  const { project, keyless } = prepared;
  if (keyless.length > 0 && connectionsOf(project).runsSql('source')) {
    printWarning(`these tables have no primary key, so they are read whole again and again: ${keyless.join(', ')}`);
  }
  const progress = await showProgress();
  await follow(project, file, [], report, progress, cancel, report.printStructure).finally(() => progress.stop());
}

function warnOfSlot({ project, tables }: PreparedCopy): void {
  if (!tables.some(({ mapping }) => connectionsOf(project).readsSlot(mapping))) return;
  printWarning(
    'the source keeps its log for this copy, which can fill its disk; go on with --follow, end it with --cutover, ' +
      `or give it up with --plan --save FILE and "millrace state reset FILE ${COPY_MAPPING}"`,
  );
}
