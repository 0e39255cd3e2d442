import { z } from 'zod';
import { millisecondsOf, timeoutSchema } from './duration.js';

const DEFAULT_INTERVAL = '1m';

export const followSchema = z.union([
  z.boolean(),
  z.strictObject({
    interval: timeoutSchema
      .optional()
      .describe(`The pause between runs of tables that are not streamed from a log. Default ${DEFAULT_INTERVAL}`),
  }),
]);

export type FollowSettings = z.infer<typeof followSchema>;

export function followIntervalMs(follow: FollowSettings | undefined): number {
  return millisecondsOf((typeof follow === 'object' ? follow.interval : undefined) ?? DEFAULT_INTERVAL);
}
