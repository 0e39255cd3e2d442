import { type Command, InvalidArgumentError } from 'commander';
import { checkRunOptions } from '#engine';
import {
  checkConfig,
  type ConfigProblem,
  type WrittenMapping,
  MillraceError,
  type RunOptions,
  runOptionsSchema,
} from '#model';

export interface RunFlags {
  truncateTarget?: boolean;
  recreateTarget?: boolean;
  from?: string;
  to?: string;
}

const FLAG_OF_OPTION: Record<string, string> = {
  truncateTarget: '--truncate-target',
  recreateTarget: '--recreate-target',
  range: 'a range (--from, --to)',
};

export function withRunFlags(command: Command): Command {
  return command
    .option('--truncate-target', 'empty the target first, and keep the watermark')
    .option('--recreate-target', 'drop and create the target, and start from no watermark')
    .option('--from <value>', 'load the cursor again from this value, and leave the watermark')
    .option('--to <value>', 'load the cursor again below this value, and leave the watermark');
}

export function runOptionsOf({ truncateTarget, recreateTarget, from, to }: RunFlags): RunOptions {
  const range = (from ?? to) === undefined ? undefined : { from, to };
  const checked = checkConfig(runOptionsSchema, { truncateTarget, recreateTarget, range });
  if (checked.problems) throw refusal(checked.problems);
  return checked.value;
}

export function showRunOptions({ truncateTarget, recreateTarget, range }: RunOptions): string {
  const flags = [
    truncateTarget && '--truncate-target',
    recreateTarget && '--recreate-target',
    range?.from !== undefined && `--from ${range.from}`,
    range?.to !== undefined && `--to ${range.to}`,
  ];
  return flags.filter(Boolean).join(' ');
}

export function requireRunOptions(mappings: WrittenMapping[], options: RunOptions): void {
  for (const mapping of mappings) {
    const problems = checkRunOptions(mapping, options);
    if (problems.length > 0) throw refusal(problems).at(mapping.name);
  }
}

export function wholeNumber(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, 1 or more.');
}

/** A table or a schema that was named on the command line, and is not there, is bad usage. */
export function refuseUnknownName(thrown: unknown): never {
  const error = MillraceError.from(thrown);
  throw error.code === 'not_found' ? new MillraceError('invalid_config', error.message) : error;
}

function refusal(problems: ConfigProblem[]): MillraceError {
  const causes = problems.map(({ path, message }) => `${FLAG_OF_OPTION[String(path[0])]} ${message}`);
  return new MillraceError('invalid_config', causes.join('; '));
}
