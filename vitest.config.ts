import { defineConfig } from 'vitest/config';
import { LongestFirst } from './testing/longest-first.js';
import { TotalsReporter } from './testing/totals-reporter.js';

export default defineConfig({
  ssr: { resolve: { conditions: ['source', 'node'] } },
  test: {
    include: ['**/*.test.ts'],
    exclude: ['**/node_modules/**', 'dist/**', '.*/**'],
    globalSetup: ['testing/global-setup.ts', 'testing/bundle-command.ts'],
    setupFiles: 'testing/file-setup.ts',
    reporters: ['default', new TotalsReporter()],
    // A zone with summer time, so that a value which passes through local time comes out wrong.
    env: { TZ: 'Europe/Berlin' },
    // One more than a small machine has cores, since tests often wait for a lease or a lock.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    testTimeout: 180_000,
    hookTimeout: 180_000,
    teardownTimeout: 60_000,
  },
});
