import { millisecondsOf, MillraceError, secretsOf } from '#connector-api';
import { type Access, HttpClient, type Refusal, requestToken, requireReachable } from '#connector-api/web';
import { valueAt } from './json-paths.js';
import { type RestConfig, restSettings } from './settings.js';

type Auth = NonNullable<RestConfig['auth']>;

const DEFAULT_TIMEOUT = '60s';
/** Where services put the text of an error, in the order in which it is looked for. */
const MESSAGE_PATHS =
  'message error.message error_description detail errors.0.message errors.0.detail errors.0 error error_message errorMessage errmsg title';

export function restClient(config: RestConfig, signal?: AbortSignal): HttpClient {
  const { url: base, auth, requestsPerSecond, timeout = DEFAULT_TIMEOUT } = config;
  const secrets = secretsOf(restSettings, config);
  const access = async (expired?: Access): Promise<Access> => {
    requireReachable(new URL(base), true);
    if (auth?.type === 'oauth2') return { base, ...(await logIn(auth, secrets, { expired, signal })) };
    return { base, ...(auth && credentialsOf(auth)) };
  };
  const timeoutMs = millisecondsOf(timeout);
  const service = { name: 'the service', access, readRefusal, checkAddress: requireReachable };
  return new HttpClient({ ...service, requestsPerSecond, timeoutMs }, secrets, signal);
}

export function messageIn(json: unknown): string | undefined {
  return MESSAGE_PATHS.split(' ')
    .map((path) => valueAt(json, path))
    .find((value) => typeof value === 'string');
}

function credentialsOf({ type, token = '', user = '', password, key = '', header, param }: Auth): Partial<Access> {
  // A secret that was read from a file often ends in a line end.
  if (type === 'bearer') return { authorization: `Bearer ${token.trim()}` };
  if (type === 'basic') return { authorization: basic(user, password) };
  return param ? { query: { [param]: key.trim() } } : { headers: { [header ?? 'x-api-key']: key.trim() } };
}

function basic(user: string, password = ''): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

async function logIn(
  auth: Auth,
  secrets: string[],
  session: Parameters<typeof requestToken>[2],
): Promise<Pick<Access, 'authorization' | 'renewAt'>> {
  const { tokenUrl: url = '', clientId = '', clientSecret, refreshToken, scope, audience, clientAuth } = auth;
  requireReachable(new URL(url), true);
  const name = 'the token service';
  const kind = refreshToken ? 'refresh_token' : 'client_credentials';
  const grant = { grant_type: kind, refresh_token: refreshToken, scope, audience };
  const inBody = { name, url, grant: { ...grant, client_id: clientId, client_secret: clientSecret } };
  const authorization = basic(encodeURIComponent(clientId), encodeURIComponent(clientSecret ?? ''));
  const inHeader = { name, url, grant, authorization };
  return requestToken(clientAuth === 'basic' ? inHeader : inBody, secrets, session).catch((error: unknown) => {
    // RFC 6749 lets a service take either, and none says which beforehand.
    const { code, message } = MillraceError.from(error);
    if (clientAuth || !clientSecret || code !== 'login_refused' || message.includes('invalid_grant')) throw error;
    return requestToken(inHeader, secrets, session);
  });
}

function readRefusal(status: number, json: unknown, headers: Headers): Refusal {
  // GitHub throttles with 403.
  const isThrottled = status === 403 && (headers.has('retry-after') || headers.get('x-ratelimit-remaining') === '0');
  return { reason: messageIn(json), code: isThrottled ? 'connection_failed' : undefined };
}
