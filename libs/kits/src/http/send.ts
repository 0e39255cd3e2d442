import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { request } from 'undici';
import { codeOf, messageOf, MillraceError } from '#model';
import { dispatcherFor } from './dispatcher.js';

export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  /** How long the service may stay silent. The time in which a slow reader delays the reply does not count. */
  timeoutMs: number;
  signal?: AbortSignal;
}

export interface Reply {
  /** The address that answered, after any redirects. */
  url: URL;
  status: number;
  headers: Headers;
  /** Must be read to its end, or its iteration ended. It throws a retryable error if it is cut short or stalls. */
  body: AsyncIterable<Uint8Array>;
}

/** An established connection broke. Unlike a failure to connect, this is worth another request at once. */
export class BrokenConnection extends MillraceError {}
export class StalledReply extends MillraceError {}

const BROKEN = /^(ECONNRESET|EPIPE|Z_BUF_ERROR|UND_ERR_(SOCKET|RES_CONTENT_LENGTH_MISMATCH))$/;
const STALLED = /^UND_ERR_(HEADERS|BODY)_TIMEOUT$/;
/** A reply that keeps trickling in is given up after this many timeouts. */
const TIMEOUTS_PER_REPLY = 10;

/** Sends one request, and follows no redirect. Errors begin with `name`, and show the host but no path or query. */
export async function send(name: string, url: URL, outgoing: Outgoing): Promise<Reply> {
  const { timeoutMs, signal } = outgoing;
  const place = `${name} at ${url.host}`;
  const fail = (error: unknown): never => {
    signal?.throwIfAborted();
    if (error instanceof MillraceError) throw error;
    const code = codeOf(error);
    if (STALLED.test(code)) throw new StalledReply('connection_failed', `${place}: no reply for ${timeoutMs / 1000} s`);
    if (BROKEN.test(code)) {
      throw new BrokenConnection('connection_failed', `${place}: the reply was cut short (${messageOf(error)})`);
    }
    const kind = code === 'UND_ERR_INVALID_ARG' ? 'invalid_config' : 'connection_failed';
    throw new MillraceError(kind, `${place}: ${messageOf(error)}`);
  };
  const response = await request(url, {
    dispatcher: dispatcherFor(url),
    method: outgoing.method,
    headers: { 'user-agent': 'millrace', 'accept-encoding': 'gzip', ...outgoing.headers },
    body: outgoing.body,
    headersTimeout: timeoutMs,
    bodyTimeout: timeoutMs,
    signal,
  }).catch(fail);
  const headers = new Headers();
  for (const [header, values = []] of Object.entries(response.headers)) {
    for (const value of [values].flat()) headers.append(header, value);
  }
  // Errors are thrown where the body is read.
  const stream: Readable =
    /^(x-)?gzip$/i.test(headers.get('content-encoding') ?? '') && response.statusCode !== 204
      ? pipeline(response.body, createGunzip(), () => undefined)
      : response.body.on('error', () => undefined);

  async function* body(): AsyncGenerator<Uint8Array> {
    let [waitedMs, since] = [0, performance.now()];
    try {
      for await (const piece of stream) {
        if ((waitedMs += performance.now() - since) > timeoutMs * TIMEOUTS_PER_REPLY) {
          const seconds = (timeoutMs * TIMEOUTS_PER_REPLY) / 1000;
          throw new StalledReply('connection_failed', `${place}: a reply had not ended after ${seconds} s`);
        }
        yield piece as Uint8Array;
        since = performance.now();
      }
    } catch (error) {
      fail(error);
    }
  }
  return { url, status: response.statusCode, headers, body: body() };
}

/** Reads the first `bytes` of a body, or all of a shorter one. `rest` is absent if there is no more. */
export async function readHead(
  body: AsyncIterable<Uint8Array>,
  bytes: number,
): Promise<{ head: Uint8Array[]; rest?: AsyncIterator<Uint8Array> }> {
  const rest = body[Symbol.asyncIterator]();
  const head: Uint8Array[] = [];
  for (let size = 0; size <= bytes;) {
    const next = await rest.next();
    if (next.done) return { head };
    head.push(next.value);
    size += next.value.length;
  }
  return { head, rest };
}
