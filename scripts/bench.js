import { parseArgs } from 'node:util';

const {
  values: { beside, ...values },
  positionals,
} = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: 'string', default: '2000000' },
    rounds: { type: 'string', default: '3' },
    tables: { type: 'string', default: '200' },
    extractors: { type: 'string', default: '8' },
    seconds: { type: 'string', default: '300' },
    beside: { type: 'string' },
  },
});
for (const [name, value] of Object.entries(values)) {
  if (!/^[1-9]\d*$/.test(value)) throw new Error(`--${name} must be a whole number, 1 or more`);
}
const numbers = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, Number(value)]));
process.env.MILLRACE_BENCH = JSON.stringify({ ...numbers, beside });

const parts = positionals.length > 0 ? positionals : ['routes', 'overhead', 'services'];
process.argv.splice(2, Infinity, '--config', 'bench/vitest.config.ts', '--testNamePattern', `^(${parts.join('|')})`);
await import('./test.js');
