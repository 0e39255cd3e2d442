import type { LimitFunction } from 'p-limit';

/** Does the action once a slot is free. Another run may keep its slot for hours, so an abort ends the wait at once. */
export function inSlot<T>(slots: LimitFunction, signal: AbortSignal | undefined, action: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const giveUp = (): void => reject(signal?.reason as Error);
    signal?.addEventListener('abort', giveUp);
    slots(() => {
      signal?.removeEventListener('abort', giveUp);
      signal?.throwIfAborted();
      return action();
    }).then(resolve, reject);
  });
}
