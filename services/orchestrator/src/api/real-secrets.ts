import { type Connection, HIDDEN, type WrittenMapping, secretsOf } from '#model';
import { Problem } from './problem.js';

/** A reply that is sent back as it came would make the marker the secret. */
export function requireRealSecrets(definition: Connection | WrittenMapping): void {
  if (!secretsOf(definition).includes(HIDDEN)) return;
  throw Problem.invalid([{ path: [], message: `holds ${HIDDEN} in place of a secret; send the secret itself` }]);
}
