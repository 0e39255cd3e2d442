import { z } from 'zod';
import { resourceNameSchema } from '#model';

export const pageQuerySchema = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  after: resourceNameSchema.optional().describe('The "next" of the page before'),
});

export function pageSchema(item: z.ZodType): z.ZodObject {
  return z.object({ items: z.array(item), next: z.string().nullable().describe('Null on the last page') });
}

/** Compares names by their bytes, which is how the database sorts them. */
export function isAfter(name: string, after = ''): boolean {
  return Buffer.from(name).compare(Buffer.from(after)) > 0;
}
