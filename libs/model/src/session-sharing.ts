/**
 * Says whether other processes draw on the same `maxConnections`. If so, a connector must keep no idle session on a
 * limited connection, since its share of the limit may have gone to another process.
 */
export const sessionLimits = { areShared: false };
