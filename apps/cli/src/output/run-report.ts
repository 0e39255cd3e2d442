import { hasEnded, type Run } from '#model';
import { showRunOptions } from '../flags.js';
import { count, printError, printSuccess, printWarning } from './terminal.js';

export interface ReportOptions {
  json?: boolean;
}

export function reportRun(run: Run, { json }: ReportOptions): void {
  for (const warning of run.warnings) printWarning(`${run.mapping}: ${warning}`);
  if (run.error) printError(`${run.mapping}: ${run.error.message}`);
  if (json) console.log(JSON.stringify(run));
  else if (run.status === 'succeeded') printSuccess(summary(run));
  else if (!hasEnded(run.status)) printSuccess(`${run.mapping}: run ${run.id} is ${run.status}`);
}

function summary({ mapping, rows, cleared, options, watermark, startedAt, finishedAt }: Run): string {
  const { read, ...outcomes } = rows;
  const counts = Object.entries(outcomes).flatMap(([outcome, amount]) =>
    amount > 0 ? `${count(amount)} ${outcome}` : [],
  );
  const seconds = (Date.parse(finishedAt ?? '') - Date.parse(startedAt ?? '')) / 1000;
  const parts = [[`${count(read, 'row')} read`, ...counts].join(', ') + ` in ${seconds.toFixed(1)} s`];
  if (watermark !== null) parts.push(`watermark ${watermark}`);
  if (cleared) parts.push(`${count(cleared, 'earlier row')} cleared`);
  if (options) parts.push(`with ${showRunOptions(options)}`);
  return `${mapping}: ${parts.join('; ')}`;
}
