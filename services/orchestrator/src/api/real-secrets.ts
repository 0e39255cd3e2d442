import { type ConfigPath, type Connection, HIDDEN, type WrittenMapping, secretsOf } from '#model';
import { Problem } from './problem.js';

/** A reply that is sent back as it came, or typed into, would make the marker the secret or a part of it. */
export function requireRealSecrets(definition: Connection | WrittenMapping): void {
  const message = `holds ${HIDDEN} in place of a secret; send the secret itself`;
  const problems = markedIn(definition, []).map((path) => ({ path, message }));
  if (problems.length > 0) throw Problem.invalid(problems);
}

function markedIn(value: unknown, path: ConfigPath): ConfigPath[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => markedIn(item, [...path, index]));
  if (typeof value === 'object' && value !== null)
    return Object.entries(value).flatMap(([key, inner]) => markedIn(inner, [...path, key]));
  if (typeof value !== 'string' || !value.includes(HIDDEN)) return [];
  // The name of a field alone decides whether it holds a secret.
  const field = { [String(path.at(-1))]: value } as unknown as Connection;
  return secretsOf(field).some((secret) => secret.includes(HIDDEN)) ? [path] : [];
}
