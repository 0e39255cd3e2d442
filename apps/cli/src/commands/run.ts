import { withProjectFile } from '#engine';
import { loadProject, type RunFlags, runProject, type RunWatcher } from '#project';
import { EXIT } from '../exit-codes.js';
import { type LiveProgress, showProgress } from '../output/live-progress.js';
import { type ReportOptions, reportRun } from '../output/run-report.js';
import { printWarning } from '../output/terminal.js';
import { stopSignal } from '../stop-signal.js';

type Flags = ReportOptions & RunFlags & { concurrency?: number };

export async function run(file: string, names: string[], flags: Flags): Promise<void> {
  const project = await loadProject(file);
  const progress = await showProgress();
  try {
    const succeeded = await runProject(
      project,
      names,
      { ...flags, cancel: stopSignal() },
      watcherFor(file, flags, progress),
    );
    if (!succeeded) process.exitCode ||= EXIT.failure;
  } finally {
    progress.stop();
  }
}

function watcherFor(file: string, flags: Flags, progress: LiveProgress): RunWatcher {
  const printed = new Set<string>();
  const warn = (text: string): void => progress.interrupt(() => printWarning(text));
  return {
    onProgress: (mapping, now) => progress.update(mapping, now),
    onWait: (mapping, what) => warn(`${mapping}: waiting for ${what}`),
    onRetry(mapping, { message, remedy }) {
      const text = `${mapping}: ${message}; ${remedy === 'wait' ? 'waiting for it' : 'trying again'}`;
      // Each notice is printed once. Retries are shown only on a terminal, since a log gets the cause from the run's
      // error.
      if (printed.has(text) || (remedy === 'retry' && !process.stderr.isTTY)) return;
      printed.add(text);
      warn(text);
    },
    onEnded(result, isRefused) {
      const warnings = result.warnings.map((warning) => withProjectFile(warning, file));
      const error = result.error && { ...result.error, message: withProjectFile(result.error.message, file) };
      progress.remove(result.mapping);
      progress.interrupt(() => reportRun({ ...result, warnings, error }, flags));
      if (isRefused) process.exitCode = EXIT.badUsage;
    },
  };
}
