import { defineConfig } from 'vitest/config';
import long from '../chaos/vitest.config.js';

// The first run builds every released version, which takes minutes.
export default defineConfig({ ...long, test: { ...long.test, include: ['tests/upgrade/*.long.ts'], hookTimeout: 0 } });
