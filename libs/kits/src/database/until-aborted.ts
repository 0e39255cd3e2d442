/**
 * Makes a login abortable when its driver cannot cancel it. Fails as soon as `signal` aborts, and closes a connection
 * that still opens.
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
      reject(new Error('the login was given up'));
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
