import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const GARBAGE_BYTES = 32_000_000;
/** A very large heap must still grow by a share of itself, or collecting it would take quadratic time. */
const LEAST_GROWTH_PERCENT = 20;

/**
 * Has the heap collected whenever it has grown by about the same number of bytes. Left alone, V8 lets the heap of a run
 * with thousands of tables grow fourfold. It also counts the buffers that rows pass through, and so would collect a
 * small heap every few megabytes.
 */
export function limitGarbage(): void {
  const adjust = (): void => {
    const percent = Math.round((100 * GARBAGE_BYTES) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.max(percent, LEAST_GROWTH_PERCENT)}`);
  };
  adjust();
  setInterval(adjust, 1000).unref();
}
