import { generateKeyPairSync, verify } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { Connection } from '#model';
import { type Database, DATABASES } from '../databases.js';
import { Route } from '../route.js';

export interface Call {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Answer {
  status?: number;
  headers?: Record<string, string>;
  /** Anything but text and bytes is sent as JSON. */
  body?: unknown;
}

/** `cut` sends half of the real answer and breaks the connection. `hang` never answers. */
export type Mishap = Answer | 'cut' | 'hang' | (() => void);

export const NOW = { 'retry-after': '0' };

/** Stands in for a vendor on 127.0.0.1, for one test. */
export abstract class LocalService {
  url = '';
  readonly calls: Call[] = [];
  private readonly mishaps: { at: RegExp; queue: (Mishap | null)[] }[] = [];

  abstract get connection(): Connection;
  protected abstract answer(call: Call): Answer;

  async start(): Promise<this> {
    const server = createServer((request, response) => {
      const { pathname: path, searchParams: query } = new URL(request.url ?? '', 'http://service');
      void text(request).then((body) =>
        this.serve({ method: request.method ?? '', path, query, headers: request.headers, body }, response),
      );
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    onTestFinished(() => void server.close().closeAllConnections());
    return this;
  }

  /** What happens to the next calls whose "METHOD path?query" matches, in order. Null lets one pass. */
  next(at: RegExp, ...queue: (Mishap | null)[]): void {
    this.mishaps.push({ at, queue });
  }

  get mishapsLeft(): number {
    return this.mishaps.flatMap(({ queue }) => queue).length;
  }

  callsTo(at: RegExp): Call[] {
    return this.calls.filter((call) => at.test(lineOf(call)));
  }

  /** Settings of the connection may be changed through `source.connection`. */
  async intoPostgres(): Promise<Route> {
    return new Route(this.asDatabase(), await DATABASES.postgres());
  }

  asDatabase(settings: object = {}): Database {
    const sql = (): Promise<never> => Promise.reject(new Error('a web service has no SQL'));
    return { connection: { ...this.connection, ...settings }, sql };
  }

  private serve(call: Call, response: ServerResponse): void {
    this.calls.push(call);
    const mishap = this.mishaps.find(({ at, queue }) => queue.length > 0 && at.test(lineOf(call)))?.queue.shift();
    if (mishap === 'hang') return;
    if (typeof mishap === 'function') mishap();
    const { status = 200, headers, body = '' } = mishap && typeof mishap === 'object' ? mishap : this.answer(call);
    const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : exactJson(body));
    response.writeHead(status, headers);
    if (mishap === 'cut') response.write(bytes.subarray(0, bytes.length >> 1), () => response.destroy());
    else response.end(bytes);
  }
}

/** A JSON number with every digit. */
export function exact(digits: string): string {
  return `number:${digits}`;
}

function exactJson(value: unknown): string {
  return JSON.stringify(value).replace(/"number:([^"]*)"/g, '$1');
}

function lineOf({ method, path, query }: Call): string {
  return `${method} ${path}?${decodeURIComponent(String(query).replaceAll('+', ' '))}`;
}

export const KEYS = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});

/** Those of an assertion that `KEYS` signed and that has not expired. */
export function claimsOf(assertion: string | null): Record<string, unknown> {
  const [header = '', payload = '', signature = ''] = assertion?.split('.') ?? [];
  if (!verify('sha256', Buffer.from(`${header}.${payload}`), KEYS.publicKey, Buffer.from(signature, 'base64url')))
    return {};
  const claims = JSON.parse(Buffer.from(payload, 'base64url').toString()) as { exp: number };
  return claims.exp * 1000 > Date.now() ? claims : {};
}
