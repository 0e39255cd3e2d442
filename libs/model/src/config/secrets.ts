import { unescape } from 'node:querystring';
import type { Connection } from './connection.js';
import type { WrittenInput } from './mapping-schema.js';
import { secretsInAttributes, secretsInUrl, type Span } from './secret-attributes.js';

export const HIDDEN = '********';

export const SECRET_FIELDS: ReadonlySet<string> = new Set([
  'password',
  'key',
  'secret',
  'secretAccessKey',
  'sessionToken',
  'privateKey',
  'passphrase',
  'connectionString',
  'apiKey',
  'accessToken',
  'refreshToken',
  'clientSecret',
  'serviceAccountKey',
]);

/** The fields of which only a part is secret. People paste whole connection strings into `dsn` and `driver`. */
const PARTLY_SECRET_FIELDS = new Map<string, (text: string) => Span[]>([
  ['url', secretsInUrl],
  ['path', secretsInUrl],
  ['endpoint', secretsInUrl],
  ['dsn', secretsInAttributes],
  ['driver', secretsInAttributes],
]);

/** A mapping's secrets are those of its masks. Its `key` is never text, so it is not taken for one. */
type Definition = Connection | WrittenInput;

export function replaceSecrets<T extends Definition>(definition: T, replace: (secret: string) => string): T {
  const json = JSON.stringify(definition, (field, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (SECRET_FIELDS.has(field)) return replace(value);
    return replaceSpans(value, PARTLY_SECRET_FIELDS.get(field)?.(value) ?? [], replace);
  });
  return JSON.parse(json) as T;
}

/** Spans that overlap are replaced as one. */
function replaceSpans(text: string, spans: Span[], replace: (secret: string) => string): string {
  const merged: Span[] = [];
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  const pieces = merged.map(
    ([start, end], index) => text.slice(merged[index - 1]?.[1] ?? 0, start) + replace(text.slice(start, end)),
  );
  return pieces.join('') + text.slice(merged.at(-1)?.[1] ?? 0);
}

/** As it may be shown. */
export function hideSecrets<T extends Definition>(definition: T): T {
  return replaceSecrets(definition, () => HIDDEN);
}

/** Each secret, in every spelling in which a driver may repeat it. The longest come first, as they may hold others. */
export function secretsOf(definition: Definition): string[] {
  const secrets: string[] = [];
  JSON.stringify(definition, (field, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (SECRET_FIELDS.has(field)) secrets.push(value);
    const find = field === 'connectionString' ? secretsInAttributes : PARTLY_SECRET_FIELDS.get(field);
    secrets.push(...(find?.(value) ?? []).map((span) => value.slice(...span)));
    return value;
  });
  return [...new Set(secrets.flatMap(spellingsOf))]
    .filter((secret) => secret.trim() !== '')
    .sort((a, b) => b.length - a.length);
}

function spellingsOf(secret: string): string[] {
  return [secret, unescape(secret), unescape(secret.replaceAll('+', ' '))].flatMap((text) => [
    text,
    // As ODBC quotes it, and as a driver reads it if it was given in quotes.
    text.replaceAll('}', '}}'),
    text.replace(/^\s*[{"'](.*)[}"']\s*$/s, '$1').replaceAll('}}', '}'),
    // A driver that knows no quotes cuts it at a separator. Shorter pieces would hide ordinary words.
    ...text.split(/[;&={}"']/).filter((piece) => piece.length >= 6),
  ]);
}

/** Removes the connection's secrets from a message that a driver or a server wrote. */
export function scrubSecrets(message: string, connection: Connection): string {
  return secretsOf(connection).reduce((text, secret) => {
    // The lines of a message may have been joined.
    const literal = secret
      .trim()
      .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
      .replace(/\s+/g, '\\s+');
    // Only where it stands alone: a password "a" must not make the message unreadable.
    return text.replace(new RegExp(`(?<![A-Za-z\\d])${literal}(?![A-Za-z\\d])`, 'g'), HIDDEN);
  }, message);
}
