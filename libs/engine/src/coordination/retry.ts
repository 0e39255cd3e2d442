import { setTimeout as sleep } from 'node:timers/promises';
import { type Mapping, MillraceError } from '#model';

export interface RetryPolicy {
  /** The most repeats after a transient error. */
  retries: number;
  /**
   * Whether an unreachable server is expected back. If so, attempts to reach it do not count as retries for a while.
   */
  isOutage?(error: MillraceError): boolean;
  /** How long to wait for a lock that another process holds. */
  lockPatienceMs: number;
  signal: AbortSignal;
  onRetry(error: MillraceError): void;
}

const DEFAULT_RETRIES = 3;
const FIRST_DELAY_MS = 500;
const LONGEST_DELAY_MS = 30_000;
/** This is longer than a restart or a failover usually takes. */
const LONGEST_OUTAGE_MS = 150_000;
const LONGEST_OUTAGE_POLL_MS = 10_000;
const LONGEST_LOCK_POLL_MS = 2_000;

export function retriesOf({ options }: Mapping): number {
  return options?.retries ?? DEFAULT_RETRIES;
}

export async function retrying<T>(action: () => Promise<T>, policy: RetryPolicy): Promise<T> {
  const { signal } = policy;
  const tries = { retry: 0, wait: 0, outage: 0 };
  let awaySince: number | undefined;
  let waitingSince: number | undefined;
  for (;;) {
    try {
      return await action();
    } catch (thrown) {
      signal.throwIfAborted();
      const error = MillraceError.from(thrown);
      let delay: number;
      if (!error.unreachable) awaySince = undefined;
      if (error.unreachable && policy.isOutage?.(error)) {
        if (Date.now() - (awaySince ??= Date.now()) >= LONGEST_OUTAGE_MS) throw error;
        policy.onRetry(error);
        delay = Math.min(FIRST_DELAY_MS * 2 ** tries.outage++, LONGEST_OUTAGE_POLL_MS);
      } else if (error.remedy === 'retry' && tries.retry < policy.retries) {
        policy.onRetry(error);
        delay = Math.min(FIRST_DELAY_MS * 2 ** tries.retry++, LONGEST_DELAY_MS);
      } else if (error.remedy === 'wait' && Date.now() - (waitingSince ??= Date.now()) < policy.lockPatienceMs) {
        if (tries.wait === 0) policy.onRetry(error);
        delay = Math.min(100 * ++tries.wait, LONGEST_LOCK_POLL_MS);
      } else throw error;
      // The delay has jitter, so that steps that collided once do not collide again.
      await sleep(delay * (0.75 + Math.random() / 2), undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
}
