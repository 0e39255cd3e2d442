import { MillraceError } from '#model';

/** Stops waiting after the limit. The work itself goes on. */
export async function withTimeLimit<T>(limitMs: number, work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const expired = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new MillraceError('connection_failed', `no answer in ${limitMs / 1000} s`)),
      limitMs,
    );
  });
  return Promise.race([work, expired]).finally(() => clearTimeout(timer));
}

/** Waits for the work up to the limit and ignores its failure, so that a shutdown always reaches its next step. */
export async function waitAtMost(limitMs: number, work: Promise<unknown>): Promise<void> {
  await withTimeLimit(limitMs, work).catch(() => undefined);
}
