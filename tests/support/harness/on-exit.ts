const pending = new Set<() => void>();

function runPending(): void {
  for (const cleanUp of [...pending].reverse()) cleanUp();
  pending.clear();
}

process.once('exit', runPending);
// A vitest worker outlives a killed parent.
process.once('disconnect', runPending);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.once(signal, () => {
    runPending();
    // Listening for a signal switches off its default effect of ending the process.
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  });
}

/**
 * Vitest skips teardown on Ctrl-C, so this is the last resort: synchronous steps, run newest first.
 * Returns a function that withdraws the step.
 */
export function onExit(cleanUp: () => void): () => void {
  pending.add(cleanUp);
  return () => void pending.delete(cleanUp);
}
