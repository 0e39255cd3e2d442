/**
 * Makes work abortable that cannot itself be cancelled, such as a driver's login. Fails as soon as `signal` aborts, and
 * closes what the work still gives.
 */
export async function untilAborted<T>(
  opening: Promise<T>,
  signal: AbortSignal | undefined,
  close: (opened: T) => Promise<void>,
): Promise<T> {
  let giveUp = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => {
    giveUp = () => {
      opening.then(close).catch(() => undefined);
      reject(new Error('the wait was given up'));
    };
  });
  if (signal?.aborted) giveUp();
  signal?.addEventListener('abort', giveUp);
  try {
    return await Promise.race([aborted, opening]);
  } finally {
    signal?.removeEventListener('abort', giveUp);
  }
}
