import { sign } from 'node:crypto';
import { z } from 'zod';
import { MillraceError } from '#model';
import { HttpClient } from './http-client.js';
import type { Refusal } from './replies.js';

/** The fields of a request for a token. */
export type Grant = Record<string, string | undefined>;

const tokenSchema = z.object({
  access_token: z.string().min(1),
  instance_url: z.string().optional(),
  id: z.string().optional(),
});
const refusalSchema = z.object({ error: z.string(), error_description: z.string().optional() });

/** Salesforce refuses an assertion that is valid for longer. */
const ASSERTION_SECONDS = 180;

export function requestToken(
  { name, url, grant }: { name: string; url: string; grant: Grant },
  secrets: string[],
  signal?: AbortSignal,
): Promise<z.infer<typeof tokenSchema>> {
  const client = new HttpClient({ name, access: () => Promise.resolve({ base: url }), readRefusal }, secrets, signal);
  const fields = Object.entries(grant).filter((field): field is [string, string] => field[1] !== undefined);
  return client.json({ method: 'POST', path: '', body: new URLSearchParams(fields) }, tokenSchema);
}

export function refreshGrant(config: { clientId?: string; clientSecret?: string; refreshToken?: string }): Grant {
  const { clientId: client_id, clientSecret: client_secret, refreshToken: refresh_token } = config;
  return { grant_type: 'refresh_token', client_id, client_secret, refresh_token };
}

/** Builds a JWT bearer grant, as RFC 7523 defines it. */
export function signedGrant(claims: Record<string, string | undefined>, privateKey: string): Grant {
  const now = Math.floor(Date.now() / 1000);
  const unsigned = [
    { alg: 'RS256', typ: 'JWT' },
    { ...claims, iat: now, exp: now + ASSERTION_SECONDS },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  try {
    const signature = sign('sha256', Buffer.from(unsigned), privateKey).toString('base64url');
    return { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion: `${unsigned}.${signature}` };
  } catch {
    throw new MillraceError('invalid_config', 'the private key is not an RSA key in PEM text, with no passphrase');
  }
}

function readRefusal(status: number, json: unknown): Refusal {
  const { error, error_description } = refusalSchema.safeParse(json).data ?? {};
  return {
    reason: [error, error_description].filter(Boolean).join(': '),
    code: status === 400 ? 'login_refused' : undefined,
  };
}
