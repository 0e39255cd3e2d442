import { defineConfig } from 'vitest/config';
import tests from '../../vitest.config.js';

// These take minutes, and give up by themselves once nothing moves.
export default defineConfig({
  ...tests,
  test: {
    ...tests.test,
    include: ['tests/chaos/*.long.ts'],
    // Without the bundle, since these also measure.
    globalSetup: 'tests/support/harness/global-setup.ts',
    reporters: ['default'],
    disableConsoleIntercept: true,
    testTimeout: 0,
  },
});
