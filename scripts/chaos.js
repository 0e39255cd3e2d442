import { parseArgs } from 'node:util';

function readFlags() {
  const options = {
    seed: { type: 'string', default: '1' },
    faults: { type: 'string', default: '200' },
    follow: { type: 'boolean', default: false },
  };
  const { values } = parseArgs({ options });
  for (const flag of ['seed', 'faults']) {
    if (!/^\d{1,9}$/.test(values[flag])) throw new Error(`--${flag} must be a whole number of up to nine digits`);
  }
  return values;
}

try {
  const { seed, faults, follow } = readFlags();
  Object.assign(process.env, { CHAOS_SEED: seed, CHAOS_FAULTS: faults });
  const file = follow ? 'tests/chaos/follow' : 'tests/chaos/chaos';
  process.argv.splice(2, Infinity, '--config', 'tests/chaos/vitest.config.ts', file);
} catch (error) {
  console.error(`${error.message}\nUsage: npm run chaos -- [--follow] [--seed N] [--faults N]`);
  process.exit(2);
}

await import('./test.js');
