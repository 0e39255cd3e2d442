import { afterAll, vi } from 'vitest';
import { killMillraceProcesses } from './millrace-process.js';

afterAll(killMillraceProcesses);
// The next file runs in the same process.
afterAll(() => void vi.unstubAllEnvs());
