import type { z } from 'zod';
import { findSettings, HIDDEN, secretsInSetting } from '#model';
import { Problem } from '../api/problem.js';

/**
 * Refuses secrets that still contain the marker for hidden values, which would otherwise be stored as the secret.
 * `reason` says why the stored secret was not put in its place.
 */
export function requireRealSecrets(schema: z.ZodType, definition: object, reason?: string): void {
  const message = `holds ${HIDDEN} in place of a secret; send the secret itself${reason ? `, since ${reason}` : ''}`;
  const paths = findSettings(schema, definition, (text, annotations) =>
    secretsInSetting(text, annotations).some((secret) => secret.includes(HIDDEN)),
  );
  if (paths.length > 0) throw Problem.invalid(paths.map((path) => ({ path, message })));
}
