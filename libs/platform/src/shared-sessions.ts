import { setTimeout as sleep } from 'node:timers/promises';
import { type SessionLine, shareSessionLimits } from '#engine';
import type { Startup } from './running-service.js';
import { Ticker } from './ticker.js';
import { waitAtMost } from './time-limit.js';

const POLL_STEP_MS = 20;
const LONGEST_POLL_MS = 250;
const LEAVE_LIMIT_MS = 1_000;

/** Makes `maxConnections` hold over all processes. Each place is a lease, so those of a dead process come free. */
export function shareSessions(line: SessionLine, leaseSeconds: number, { telemetry, onStop }: Startup): void {
  const leaving = new Set<Promise<void>>();
  onStop(() => waitAtMost(LEAVE_LIMIT_MS, Promise.all(leaving)));

  shareSessionLimits(async (request, signal) => {
    const warn = (error: unknown): void =>
      telemetry.log.warn({ connection: request.connection, error }, 'cannot keep count of a session');
    const renewal = new Ticker((leaseSeconds * 1000) / 4, () => line.renew(request, leaseSeconds), warn);
    const leave = (): void => {
      // The session is released after the last renewal has ended, because a later renewal would register it again.
      const left: Promise<void> = renewal
        .stop()
        .then(() => line.leave(request))
        .catch(warn)
        .finally(() => leaving.delete(left));
      leaving.add(left);
    };
    try {
      for (let polls = 1; !(await line.ask(request, leaseSeconds)); polls++) {
        await sleep(Math.min(polls * POLL_STEP_MS, LONGEST_POLL_MS), undefined, { signal });
      }
    } catch (error) {
      leave();
      throw error;
    }
    renewal.start();
    return leave;
  });
}
