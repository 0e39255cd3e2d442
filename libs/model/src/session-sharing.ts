/**
 * Whether other processes draw on the same `maxConnections`. A connector may then keep no idle session of a limited
 * connection, since its place may have gone to one of them.
 */
export const sessionLimits = { areShared: false };
