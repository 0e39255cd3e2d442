import { unescape } from 'node:querystring';
import type { Connection } from './connection.js';
import type { WrittenInput } from './mapping-schema.js';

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

const URL_FIELDS = new Set(['url', 'path', 'endpoint']);

// The first is greedy on purpose: an unescaped "@" or "/" in a password must not leave its tail showing.
const SECRETS_IN_URL = [/^([^:/]+:\/\/[^:]*:)(.+)(?=@)/gs, /([?&]\w*(?:password|pwd)=)([^&]+)/gi];

/** A mapping's secrets are those of its masks. Its `key` is never text, so it is not taken for one. */
type Definition = Connection | WrittenInput;

export function replaceSecrets<T extends Definition>(definition: T, replace: (secret: string) => string): T {
  const json = JSON.stringify(definition, (field, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (SECRET_FIELDS.has(field)) return replace(value);
    return URL_FIELDS.has(field) ? replaceInUrl(value, replace) : value;
  });
  return JSON.parse(json) as T;
}

function replaceInUrl(url: string, replace: (secret: string) => string): string {
  return SECRETS_IN_URL.reduce(
    (text, pattern) => text.replace(pattern, (_, before: string, secret: string) => before + replace(secret)),
    url,
  );
}

/** As it may be shown. */
export function hideSecrets<T extends Definition>(definition: T): T {
  return replaceSecrets(definition, () => HIDDEN);
}

export function hideSecretsInUrl(url: string): string {
  return replaceInUrl(url, () => HIDDEN);
}

export function secretsOf(definition: Definition): string[] {
  const secrets = new Set<string>();
  replaceSecrets(definition, (secret) => {
    secrets.add(secret).add(unescape(secret));
    return secret;
  });
  return [...secrets].filter((secret) => secret !== '');
}

/** Removes the connection's secrets from a message that a driver or a server wrote. */
export function scrubSecrets(message: string, connection: Connection): string {
  return secretsOf(connection).reduce((text, secret) => {
    // Only where it stands alone: a password "a" must not make the message unreadable.
    const literal = secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return text.replace(new RegExp(`(?<![A-Za-z\\d])${literal}(?![A-Za-z\\d])`, 'g'), HIDDEN);
  }, message);
}
