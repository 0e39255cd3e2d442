import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type ErrorCode, messageOf, MillraceError } from '#model';

export interface ServerOptions {
  server?: string;
  token?: string;
}

const TIMEOUT_MS = 90_000;

/** The server's answer to a request that it did not carry out. */
export class Refused extends MillraceError {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(errorCodeOf(status), `${detail} (HTTP ${status})`);
  }
}

export class ApiClient {
  private constructor(
    private readonly base: URL,
    private readonly token: string,
  ) {}

  static async create(options: ServerOptions): Promise<ApiClient> {
    const { env } = process;
    const server = options.server ?? (env.MILLRACE_SERVER_URL || `http://127.0.0.1:${env.MILLRACE_PORT || 8080}`);
    const base = URL.parse(`${server.replace(/\/+(api\/v1\/*)?$/, '')}/api/v1/`);
    if (!base || !/^https?:$/.test(base.protocol) || base.username || base.password) {
      throw new MillraceError(
        'invalid_config',
        'the server must be an http:// or https:// address, with no login in it',
      );
    }
    const token = (options.token ?? (env.MILLRACE_API_TOKEN || (await tokenOfLocalServer(base)))).trim();
    // The token is checked here, because fetch's error for an invalid header would print it.
    if (!/^[\x20-\x7e]+$/.test(token)) {
      throw new MillraceError('invalid_config', 'give a valid API token with --token or MILLRACE_API_TOKEN');
    }
    return new ApiClient(base, token);
  }

  /** `path` is below /api/v1, with its names already encoded. */
  async request<T>(method: string, path: string, body?: object): Promise<{ status: number; body: T }> {
    let response: Response;
    let text: string;
    try {
      response = await fetch(new URL(path, this.base), {
        method,
        headers: { authorization: `Bearer ${this.token}`, ...(body && { 'content-type': 'application/json' }) },
        body: body && JSON.stringify(body),
        // Redirects are refused, because they would send the connections' passwords to another address.
        redirect: 'error',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      text = await response.text();
    } catch (error) {
      const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
      throw new MillraceError('connection_failed', `cannot reach the server ${this.base.origin}: ${cause}`);
    }
    const { status } = response;
    const reply = response.headers.get('content-type')?.includes('json') ? (JSON.parse(text) as unknown) : undefined;
    if (response.ok && reply) return { status, body: reply as T };
    const { detail = `${this.base.origin} did not answer as a Millrace server does` } = (reply ?? {}) as {
      detail?: string;
    };
    throw new Refused(status, detail);
  }
}

function errorCodeOf(status: number): ErrorCode {
  if (status >= 500) return 'connection_failed';
  return status === 409 ? 'busy' : 'invalid_config';
}

/** Reads the token that `serve` generated in the data folder, but only for a server on this machine. */
async function tokenOfLocalServer({ hostname }: URL): Promise<string> {
  if (!['127.0.0.1', 'localhost', '[::1]'].includes(hostname)) return '';
  return readFile(join(process.env.MILLRACE_DATA_DIR || '.millrace', 'api-token'), 'utf8').catch(() => '');
}
