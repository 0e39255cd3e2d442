import { test } from 'vitest';
import { COPIES, TRANSFORMATIONS } from './copies.js';
import { DocumentCopies } from './documents.js';
import { RELATED_COPIES } from './related-tables.js';
import { runChaos } from './run-chaos.js';

const [seed, faults] = [Number(process.env.CHAOS_SEED), Number(process.env.CHAOS_FAULTS)];

test(`${faults} faults of seed ${seed} lose and double nothing`, async () =>
  runChaos({
    seed,
    faults,
    copies: [...COPIES, ...TRANSFORMATIONS],
    related: RELATED_COPIES,
    documents: await DocumentCopies.start(),
    smallTables: true,
    say: console.log,
  }));
