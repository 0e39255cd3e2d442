import { z } from 'zod';
import { textSchema } from './fields.js';

// A number in JSON may already have lost digits.
export const cursorValueSchema = z.union([textSchema, z.int().transform(String)]);

/** For one run only: flags of `run` and `trigger`, or the body of a run request. */
export const runOptionsSchema = z.strictObject({
  truncateTarget: z.boolean().optional().describe('Empties the target, and keeps the watermark'),
  recreateTarget: z.boolean().optional().describe('Drops and creates the target, and starts from no watermark'),
  range: z
    .strictObject({ from: cursorValueSchema.optional(), to: cursorValueSchema.optional() })
    .refine(({ from, to }) => from !== undefined || to !== undefined, 'needs "from" or "to"')
    .optional()
    .describe('Loads this half-open range of the cursor again, and leaves the watermark'),
});

/** The same in a reply, where the bounds of a range are always text. */
export const reportedOptionsSchema = z.object({
  ...runOptionsSchema.shape,
  range: z.object({ from: z.string().optional(), to: z.string().optional() }).optional(),
});

export type RunOptions = z.infer<typeof runOptionsSchema>;
export type CursorSpan = NonNullable<RunOptions['range']>;

/** Without those that are off. Undefined for an ordinary run. */
export function optionsInEffect({ truncateTarget, recreateTarget, range }: RunOptions = {}): RunOptions | undefined {
  if (!truncateTarget && !recreateTarget && !range) return undefined;
  return {
    ...(truncateTarget && { truncateTarget }),
    ...(recreateTarget && { recreateTarget }),
    ...(range && { range }),
  };
}

/** Adds what is held for the next run. A range, which cannot go with emptying the target, leaves that for a later one. */
export function withHeldOptions(asked: RunOptions, held?: RunOptions | null): RunOptions {
  if (!held || asked.range) return asked;
  return {
    truncateTarget: asked.truncateTarget || held.truncateTarget,
    recreateTarget: asked.recreateTarget || held.recreateTarget,
  };
}
