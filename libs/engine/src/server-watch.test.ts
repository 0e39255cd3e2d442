import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MillraceError } from '#model';
import { ServerWatch } from './server-watch.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const failsAfter = (ms: number) => () =>
  new Promise<void>((_, reject) => setTimeout(reject, ms, new MillraceError('connection_failed', 'no login')));

test.each([
  ['ends a session whose server lets nobody log in', failsAfter(10_000), true],
  ['leaves a slow query alone', () => Promise.resolve(), false],
  ['takes "too many connections" for an answer', failsAfter(5), false],
  ['takes a wait in a pool for an answer', failsAfter(120_000), false],
])('the watch %s', async (name, logIn, ends) => {
  const watch = new ServerWatch(name, logIn);
  watch.restart();
  await vi.advanceTimersByTimeAsync(600_000);
  expect(watch.signal.aborted).toBe(ends);
});

test('a session that makes progress is never probed', async () => {
  const logIn = vi.fn(failsAfter(10_000));
  const watch = new ServerWatch('busy', logIn);
  for (let step = 0; step < 20; step++) {
    watch.restart();
    await vi.advanceTimersByTimeAsync(10_000);
  }
  expect(logIn).not.toHaveBeenCalled();
});
