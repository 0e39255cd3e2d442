/** Waits for all promises, and only then throws the first failure, so that no work outlives the call. */
export async function waitForAll(promises: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}
