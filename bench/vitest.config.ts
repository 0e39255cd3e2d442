import { defineConfig } from 'vitest/config';
import tests from '../vitest.config.js';

// The test runner is here only for its servers and its clean-up.
export default defineConfig({
  ...tests,
  test: {
    ...tests.test,
    include: ['bench/*.bench.ts'],
    // Without the bundle, since users have none.
    globalSetup: 'tests/support/harness/global-setup.ts',
    maxWorkers: 1,
    reporters: ['default'],
    testTimeout: 3_600_000,
  },
});
