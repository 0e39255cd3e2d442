import { z } from 'zod';
import { textSchema } from './fields.js';

// Only safe integers are accepted as numbers, since any other JSON number may already have lost digits.
export const cursorValueSchema = z.union([textSchema, z.int().transform(String)]);

/** The options of a single run. They are the flags of `run` and `trigger`, or the body of a run request. */
export const runOptionsSchema = z.strictObject({
  truncateTarget: z.boolean().optional().describe('Empties the target, and keeps the watermark'),
  recreateTarget: z.boolean().optional().describe('Drops and creates the target, and starts from no watermark'),
  range: z
    .strictObject({ from: cursorValueSchema.optional(), to: cursorValueSchema.optional() })
    .refine(({ from, to }) => from !== undefined || to !== undefined, 'needs "from" or "to"')
    .optional()
    .describe('Loads this half-open range of the cursor again, and leaves the watermark'),
});

/** The run options as a reply shows them, where the bounds of a range are always text. */
export const reportedOptionsSchema = z.object({
  ...runOptionsSchema.shape,
  range: z.object({ from: z.string().optional(), to: z.string().optional() }).optional(),
});

export type RunOptions = z.infer<typeof runOptionsSchema>;
export type CursorSpan = NonNullable<RunOptions['range']>;

/** Returns only the options that are turned on, or undefined for an ordinary run. */
export function optionsInEffect({ truncateTarget, recreateTarget, range }: RunOptions = {}): RunOptions | undefined {
  if (!truncateTarget && !recreateTarget && !range) return undefined;
  return {
    ...(truncateTarget && { truncateTarget }),
    ...(recreateTarget && { recreateTarget }),
    ...(range && { range }),
  };
}

/**
 * Adds the options held for the next run. A run over a range cannot empty the target, so it leaves them for a later
 * run.
 */
export function withHeldOptions(asked: RunOptions, held?: RunOptions | null): RunOptions {
  if (!held || asked.range) return asked;
  return {
    truncateTarget: asked.truncateTarget || held.truncateTarget,
    recreateTarget: asked.recreateTarget || held.recreateTarget,
  };
}
