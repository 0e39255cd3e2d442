import { z } from 'zod';
import { scheduleSchema } from './schedule.js';

export const scheduledVerifySchema = z.strictObject({
  schedule: scheduleSchema.describe('When a server compares the source with the target'),
  repair: z.boolean().optional().describe('Mends the rows that differ; default false'),
});
