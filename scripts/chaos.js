import { parseArgs } from 'node:util';

function wholeNumbers() {
  const seed = { type: 'string', default: '1' };
  const { values } = parseArgs({ options: { seed, faults: { type: 'string', default: '200' } } });
  for (const [flag, value] of Object.entries(values)) {
    if (!/^\d{1,9}$/.test(value)) throw new Error(`--${flag} must be a whole number of up to nine digits`);
  }
  return values;
}

try {
  const { seed, faults } = wholeNumbers();
  Object.assign(process.env, { CHAOS_SEED: seed, CHAOS_FAULTS: faults });
} catch (error) {
  console.error(`${error.message}\nUsage: npm run chaos -- [--seed N] [--faults N]`);
  process.exit(2);
}

process.argv.splice(2, Infinity, '--config', 'tests/chaos/vitest.config.ts', 'tests/chaos/chaos');
await import('./test.js');
