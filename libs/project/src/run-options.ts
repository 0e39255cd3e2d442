import { checkRunOptions } from '#engine';
import {
  checkConfig,
  type ConfigProblem,
  MillraceError,
  type RunOptions,
  runOptionsSchema,
  type WrittenMapping,
} from '#model';
import type { RunFlags } from './project-input.js';

const FLAG_OF_OPTION: Record<string, string> = {
  truncateTarget: '--truncate-target',
  recreateTarget: '--recreate-target',
  range: 'a range (--from, --to)',
};

export function runOptionsOf({ truncateTarget, recreateTarget, from, to }: RunFlags): RunOptions {
  const range = (from ?? to) === undefined ? undefined : { from, to };
  const checked = checkConfig(runOptionsSchema, { truncateTarget, recreateTarget, range });
  if (checked.problems) throw refusal(checked.problems);
  return checked.value;
}

export function requireRunOptions(mappings: WrittenMapping[], options: RunOptions): void {
  for (const mapping of mappings) {
    const problems = checkRunOptions(mapping, options);
    if (problems.length > 0) throw refusal(problems).at(mapping.name);
  }
}

function refusal(problems: ConfigProblem[]): MillraceError {
  const causes = problems.map(({ path, message }) => `${FLAG_OF_OPTION[String(path[0])]} ${message}`);
  return new MillraceError('invalid_config', causes.join('; '));
}
