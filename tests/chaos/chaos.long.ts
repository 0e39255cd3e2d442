import { test } from 'vitest';
import { COPIES, TRANSFORMATIONS } from './copies.js';
import { runChaos } from './run-chaos.js';

const [seed, faults] = [Number(process.env.CHAOS_SEED), Number(process.env.CHAOS_FAULTS)];

test(`${faults} faults of seed ${seed} lose and double nothing`, () =>
  runChaos({ seed, faults, copies: [...COPIES, ...TRANSFORMATIONS], say: console.log }));
