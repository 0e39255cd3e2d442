import { test } from 'vitest';
import { COPIES } from './copies.js';
import { FAULTS_IN_A_ROUND } from './faults.js';
import { RELATED_COPIES } from './related-tables.js';
import { runChaos } from './run-chaos.js';

test('one fault of each kind loses and doubles nothing', { timeout: 420_000 }, () =>
  runChaos({
    seed: 1,
    faults: FAULTS_IN_A_ROUND,
    copies: COPIES.filter(({ table }) => table !== 'stock'),
    related: RELATED_COPIES.slice(0, 2),
    say: () => undefined,
  }),
);
