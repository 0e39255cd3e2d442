/** As `Promise.all`, but a failure is thrown only once all have settled, so that no work outlives the call. */
export async function waitForAll(promises: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason;
}
