import { unescape } from 'node:querystring';
import type { z } from 'zod';
import type { ConfigPath } from './problems.js';
import { SECRET_FINDERS, type Span } from './secret-attributes.js';
import { mapSettings, type SettingAnnotations } from './setting-annotations.js';

export const HIDDEN = '********';

/** Replaces what the schema marks as secret, and any setting that the schema does not know, which could be one. */
export function replaceSecrets<T>(
  schema: z.ZodType,
  settings: T,
  replace: (secret: string, path: ConfigPath, isWhole: boolean) => string,
): T {
  return mapSettings(schema, settings, (text, annotations, path) =>
    annotations.writeOnly || annotations.isUnknown
      ? replace(text, path, true)
      : replaceSpans(text, spansIn(text, annotations), (secret) => replace(secret, path, false)),
  );
}

function spansIn(text: string, { 'x-secrets-in': syntax }: SettingAnnotations): Span[] {
  return syntax ? SECRET_FINDERS[syntax](text) : [];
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

/** Returns a copy of the settings that is safe to show. */
export function hideSecrets<T>(schema: z.ZodType, settings: T): T {
  return replaceSecrets(schema, settings, () => HIDDEN);
}

/** Returns the secrets in one setting, which are its whole text, its secret parts, or both. */
export function secretsInSetting(text: string, annotations: SettingAnnotations): string[] {
  return [...(annotations.writeOnly ? [text] : []), ...spansIn(text, annotations).map((span) => text.slice(...span))];
}

/**
 * Returns each secret in every form in which a driver may repeat it. The longest come first, as they may contain
 * others.
 */
export function secretsOf(schema: z.ZodType, settings: unknown): string[] {
  const secrets: string[] = [];
  mapSettings(schema, settings, (text, annotations) => {
    secrets.push(...secretsInSetting(text, annotations));
    return text;
  });
  return [...new Set(secrets.flatMap(encodingsOf))]
    .filter((secret) => secret.trim() !== '')
    .sort((a, b) => b.length - a.length);
}

function encodingsOf(secret: string): string[] {
  return [secret, unescape(secret), unescape(secret.replaceAll('+', ' '))].flatMap((text) => [
    text,
    // A service may quote the address or the form that it was sent.
    encodeURIComponent(Buffer.from(text).toString()),
    String(new URLSearchParams({ '': text })).slice(1),
    // These are the secret as ODBC escapes it, and as a driver reads it if it was given in quotes.
    text.replaceAll('}', '}}'),
    text.replace(/^\s*[{"'](.*)[}"']\s*$/s, '$1').replaceAll('}}', '}'),
    // A driver that ignores quotes cuts the secret at a separator. Hiding shorter pieces would hide ordinary words.
    ...text.split(/[;&={}"']/).filter((piece) => piece.length >= 6),
  ]);
}

/** Removes what `secretsOf` gave from a message that a driver or a server wrote. */
export function scrubSecrets(message: string, secrets: string[]): string {
  return secrets.reduce((text, secret) => {
    // The lines of a message may have been joined.
    const literal = secret
      .trim()
      .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
      .replace(/\s+/g, '\\s+');
    // A secret is hidden only where it stands alone, so that a password "a" does not make the message unreadable.
    return text.replace(new RegExp(`(?<![A-Za-z\\d])${literal}(?![A-Za-z\\d])`, 'g'), HIDDEN);
  }, message);
}
