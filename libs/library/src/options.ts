import { z } from 'zod';
import { checkConfig, MillraceError, showPath } from '#model';

export const NAMES = { names: z.array(z.string()).min(1, 'must name a mapping; leave it out to take all').optional() };
export const SIGNAL = { signal: z.instanceof(AbortSignal).optional() };
export const RUN_FLAGS = {
  truncateTarget: z.boolean().optional(),
  recreateTarget: z.boolean().optional(),
  from: z.string().optional(),
  to: z.string().optional(),
};

/** A program in JavaScript has no compiler to tell it that a misspelt `names` would run every mapping. */
export function requireOptions(options: unknown, fields: z.ZodRawShape): void {
  const { problems = [] } = checkConfig(z.strictObject(fields), options);
  const causes = problems.map(({ path, message }) => `${showPath(['options', ...path])}: ${message}`);
  if (causes.length > 0) throw new MillraceError('invalid_config', causes.join('; '));
}
