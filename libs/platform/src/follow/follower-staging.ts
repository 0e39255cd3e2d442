import type { StagingStore } from '#staging';

const FOLLOWERS = 'followers';

/**
 * Gives a follower a folder of its own in the server's staging, named by its lease. Its runs are not in the metadata
 * while they last, so only the lease tells whether their chunks are still needed.
 */
export function stagingOfFollower(staging: StagingStore, leaseToken: string): StagingStore {
  const within = (key: string): string => `${FOLLOWERS}/${leaseToken}/${key}`;
  const localPath = staging.localPath?.bind(staging);
  return {
    check: () => staging.check(),
    put: (key, bytes) => staging.put(within(key), bytes),
    putIfAbsent: (key, bytes) => staging.putIfAbsent(within(key), bytes),
    get: (key) => staging.get(within(key)),
    ...(localPath && { localPath: (key) => localPath(within(key)) }),
    listFolders: (folder) => staging.listFolders(within(folder)),
    removeFolder: (folder) => staging.removeFolder(within(folder)),
    close: () => undefined,
  };
}

/** Removes what followers staged under leases that have ended. */
export async function sweepFollowerStaging(staging: StagingStore, leaseTokens: () => Promise<string[]>): Promise<void> {
  // The folders are listed first, so that the folder of a lease that begins meanwhile is not taken for an old one.
  const folders = await staging.listFolders(FOLLOWERS);
  const inUse = folders.length > 0 ? await leaseTokens() : [];
  for (const token of folders) if (!inUse.includes(token)) await staging.removeFolder(`${FOLLOWERS}/${token}`);
}
