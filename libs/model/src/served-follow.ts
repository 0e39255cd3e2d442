import { z } from 'zod';
import { followStatusSchema } from './follow-status.js';

const { state, lagSeconds, errors } = followStatusSchema.shape;

/** The status of a mapping that a server follows. The counts are those of its latest follower. */
export const servedFollowSchema = followStatusSchema.extend({
  state: z.enum([...state.options, 'paused', 'waiting']).describe('It is waiting while no worker follows it'),
  lagSeconds: lagSeconds.describe('How long ago the target was known to be current. It also grows during a pause'),
  errors: errors.describe('Those being retried, up to 20'),
  worker: z.string().nullable().describe('The host name and process id of the worker that follows it'),
});

export type ServedFollow = z.infer<typeof servedFollowSchema>;
