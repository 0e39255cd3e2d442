import { loadProject, verifyProject } from '#project';
import { EXIT } from '../exit-codes.js';
import type { ReportOptions } from '../output/run-report.js';
import { reportVerification } from '../output/verification-report.js';
import { stopSignal } from '../stop-signal.js';

/** Verifies the mappings in order, and continues after one that differs or fails. */
export async function verify(
  file: string,
  names: string[],
  { repair, json }: ReportOptions & { repair?: boolean },
): Promise<void> {
  const project = await loadProject(file);
  for await (const result of verifyProject(project, names, { repair, cancel: stopSignal() })) {
    reportVerification(result, { json });
    if (result.status !== 'equal') process.exitCode = EXIT.failure;
  }
}
