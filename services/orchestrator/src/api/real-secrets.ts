import type { z } from 'zod';
import { findSettings, HIDDEN, secretsInSetting } from '#model';
import { Problem } from './problem.js';

/**
 * Refuses secrets that contain the marker for hidden values. A client that sends a reply back, unchanged or edited,
 * would otherwise store the marker as the secret.
 */
export function requireRealSecrets(schema: z.ZodType, definition: object): void {
  const message = `holds ${HIDDEN} in place of a secret; send the secret itself`;
  const paths = findSettings(schema, definition, (text, annotations) =>
    secretsInSetting(text, annotations).some((secret) => secret.includes(HIDDEN)),
  );
  if (paths.length > 0) throw Problem.invalid(paths.map((path) => ({ path, message })));
}
