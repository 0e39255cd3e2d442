import type * as comparing from './verify-mapping.js';

/** Loads the code for comparing only when it is used, since loading modules is most of a short run's time. */
export const verifyMapping: typeof comparing.verifyMapping = async (...given) =>
  (await import('./verify-mapping.js')).verifyMapping(...given);
