import { z } from 'zod';

export const cdcSchema = z.strictObject({
  slot: z
    .string()
    .regex(/^[a-z0-9_]{1,63}$/, 'must be at most 63 lower-case letters, digits and underscores')
    .optional()
    .describe("PostgreSQL's replication slot; by default named after the mapping and its target"),
  publication: z
    .string()
    .regex(/^[ -~]{1,63}$/, 'must be at most 63 ASCII characters')
    .optional()
    .describe("PostgreSQL's publication; by default one for each table"),
  snapshot: z.enum(['initial', 'never']).optional().describe('With never, the first run reads no rows'),
  onLostPosition: z
    .enum(['compare', 'stop'])
    .optional()
    .describe('With stop, a run fails if its position is lost; by default it loads what differs and goes on'),
});

export type CdcSettings = z.infer<typeof cdcSchema>;
