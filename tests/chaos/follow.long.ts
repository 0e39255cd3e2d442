import { test } from 'vitest';
import { runFollowChaos } from './follow/run-follow-chaos.js';

const [seed, faults] = [Number(process.env.CHAOS_SEED), Number(process.env.CHAOS_FAULTS)];

test(`followed copies stay right through ${faults} faults of seed ${seed}`, () =>
  runFollowChaos({ seed, faults, say: console.log }));
