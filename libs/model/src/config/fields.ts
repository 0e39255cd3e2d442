import { z } from 'zod';

/** The name of a connection or a mapping. It appears in URLs, logs and metric labels. */
export const resourceNameSchema = z
  .string()
  .min(1)
  .max(200)
  .regex(/^[^\p{Cc}/\\]*$/u, 'must not hold a slash or a control character');

/** A name in a database, or a piece of SQL. */
export const textSchema = z
  .string()
  .min(1)
  .refine((text) => !text.includes('\0'), 'must not hold a NUL character');

export const memoryLimitSchema = z.string().regex(/^\d+(\.\d+)? ?[KMGT]i?B$/i, 'must be a size such as 512MB');

export const annotationFields = {
  description: textSchema.optional(),
  tags: z.array(textSchema).optional(),
};

export function exactlyOneOf(a: string, b: string): [(value: Record<string, unknown>) => boolean, string] {
  return [(value) => (value[a] === undefined) !== (value[b] === undefined), `needs either "${a}" or "${b}", not both`];
}
