/**
 * Says whether other processes draw on the same `maxConnections`. If so, a connector must keep no idle session on a
 * limited connection, since its share of the limit may have gone to another process.
 */
export const sessionLimits = { areShared: false };

/** The role of a session that many jobs can use at the same time. */
export interface SessionSharer {
  /**
   * Runs an action whose tasks all use this session, in one transaction. If any statement has failed, even one whose
   * error was caught, it fails and commits nothing. It waits only briefly for locks.
   */
  share<T>(action: () => Promise<T>): Promise<T>;
}
