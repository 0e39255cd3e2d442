import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import { codeOf, HIDDEN, messageOf, MillraceError, scrubSecrets } from '#model';
import { bytesOf } from '#staging';
import { errorOfRefusal, readReply, type Refusal, type RefusalReader, retryAfterMs } from './replies.js';

/** The base URL of requests, and their Authorization header. */
export interface Access {
  base: string;
  authorization?: string;
}

export interface Service {
  name: string;
  /** Called before the first request, and again when the authorization has expired. */
  access(): Promise<Access>;
  readRefusal: RefusalReader;
  /**
   * Set for a service that counts its own 5xx errors against the caller's quota. Only the step's
   * retries then repeat such a request.
   */
  countsServerErrors?: true;
}

export interface WebRequest {
  method?: 'POST' | 'PUT' | 'PATCH';
  /** The path relative to the base URL. */
  path: string;
  query?: Record<string, string | number | undefined>;
  json?: object;
  body?: URLSearchParams | Uint8Array<ArrayBuffer>;
  headers?: Record<string, string>;
  /**
   * Set for a request that must not take effect twice. It is sent again only if the service has
   * refused it.
   */
  once?: true;
  timeoutMs?: number;
  /**
   * Replaces the session's signal, so that a cleanup request can be sent after the session was
   * aborted.
   */
  signal?: AbortSignal;
}

export interface Reply {
  headers: Headers;
  /** Throws a retryable error if the body is cut short or stalls. */
  body: AsyncIterable<Uint8Array>;
}

const MOST_TRIES = 6;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 300_000;
/** Salesforce and Mailchimp time a request out after two minutes, so this waits a little longer. */
const TIMEOUT_MS = 130_000;
const SHOWN_LENGTH = 600;
/**
 * The error codes of an established connection that broke, which is retried. A failure to connect
 * is reported at once.
 */
const BROKEN = new Set(['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH']);

class BrokenConnection extends MillraceError {}

/**
 * Sends one session's requests to a web service. It follows no redirect, so secrets go only to the
 * base URL.
 */
export class HttpClient {
  private current?: Promise<Access>;
  private repliedAt?: number;
  private readonly tokens = new Set<string>();

  constructor(
    private readonly service: Service,
    /**
     * The connection's secrets, from `secretsOf`. They are removed from the service's error
     * messages.
     */
    private readonly secrets: string[],
    readonly signal?: AbortSignal,
  ) {}

  /** Numbers arrive as `LosslessNumber`s. */
  json<T>(request: WebRequest, shape: z.ZodType<T>): Promise<T> {
    return this.exchange(request, async ({ body }) => readReply(this.service.name, await textOf(body), shape));
  }

  /** The body must be read to its end, or its iteration ended. */
  stream(request: WebRequest): Promise<Reply> {
    return this.exchange(request, (reply) => Promise.resolve(reply));
  }

  bytes(request: WebRequest): Promise<{ headers: Headers; bytes: Buffer }> {
    return this.exchange(request, async ({ headers, body }) => ({ headers, bytes: await bytesOf(body) }));
  }

  /**
   * The service's time at its latest reply, in milliseconds but accurate to a second. Before any
   * reply it is the local time.
   */
  get clock(): number {
    return this.repliedAt ?? Date.now();
  }

  access(): Promise<Access> {
    return (this.current ??= this.service.access().catch((error: unknown) => {
      this.current = undefined;
      throw error;
    }));
  }

  private async exchange<T>(request: WebRequest, take: (reply: Reply) => Promise<T>): Promise<T> {
    const signal = request.signal ?? this.signal;
    let renewed = false;
    for (let tries = 1; ; tries++) {
      const access = await this.access();
      let pause = FIRST_PAUSE_MS * 2 ** (tries - 1) * (0.75 + Math.random() / 2);
      try {
        const { status, headers, body } = await this.send(request, access, signal);
        this.repliedAt = Date.parse(headers.get('date') ?? '') || undefined;
        if (status >= 200 && status < 300) return await take({ headers, body });
        const text = await textOf(body);
        if (status === 401 && access.authorization !== undefined && !renewed) {
          [renewed, this.current] = [true, undefined];
          continue;
        }
        pause = retryAfterMs(headers) ?? pause;
        const failure = this.errorOf(status, text, pause);
        const mayRepeat = status < 500 || !(request.once ?? this.service.countsServerErrors);
        if (failure.remedy !== 'retry' || !mayRepeat || tries >= MOST_TRIES) throw failure;
      } catch (error) {
        if (!(error instanceof BrokenConnection) || request.once || tries >= MOST_TRIES) throw error;
      }
      await sleep(pause, undefined, { signal });
    }
  }

  private async send(request: WebRequest, access: Access, signal?: AbortSignal): Promise<Reply & { status: number }> {
    const { method, json, timeoutMs = TIMEOUT_MS } = request;
    const { authorization } = access;
    if (authorization) this.tokens.add(authorization.replace(/^\w+ /, '').trim());
    const url = urlOf(access.base, request);
    const exchange = new AbortController();
    const stop = (): void => exchange.abort(signal?.reason);
    // The timeout runs only while waiting for the service, and not while a slow reader delays the
    // reply.
    const withTimeout = async <T>(step: () => Promise<T>): Promise<T> => {
      signal?.throwIfAborted();
      signal?.addEventListener('abort', stop);
      const timer = setTimeout(() => exchange.abort(new Error(`no reply for ${timeoutMs / 1000} s`)), timeoutMs);
      try {
        return await step();
      } catch (error) {
        signal?.throwIfAborted();
        const cause = error instanceof Error && error.cause ? error.cause : error;
        const ErrorClass = BROKEN.has(codeOf(cause)) ? BrokenConnection : MillraceError;
        throw new ErrorClass(
          'connection_failed',
          `${this.service.name} at ${url.host}: ${this.shown(messageOf(cause))}`,
        );
      } finally {
        clearTimeout(timer);
        signal?.removeEventListener('abort', stop);
      }
    };
    const response = await withTimeout(() =>
      fetch(url, {
        method,
        redirect: 'manual',
        signal: exchange.signal,
        body: json ? JSON.stringify(json) : request.body,
        headers: {
          accept: 'application/json',
          ...(json && { 'content-type': 'application/json' }),
          ...(authorization && { authorization }),
          ...request.headers,
        },
      }),
    );
    async function* body(): AsyncGenerator<Uint8Array> {
      const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
      if (!reader) return;
      try {
        for (;;) {
          const { done, value } = await withTimeout(() => reader.read());
          if (done) return;
          yield value;
        }
      } finally {
        await reader.cancel().catch(() => undefined);
      }
    }
    return { status: response.status, headers: response.headers, body: body() };
  }

  private errorOf(status: number, text: string, pause: number): MillraceError {
    const { name, readRefusal } = this.service;
    const read: Refusal = readRefusal(status, jsonOrNothing(text));
    const failure = errorOfRefusal(name, status, { ...read, reason: read.reason && this.shown(read.reason) });
    if (failure.remedy !== 'retry' || pause <= LONGEST_PAUSE_MS) return failure;
    return new MillraceError(
      'quota_exceeded',
      `${failure.message}; it asks for a wait of ${Math.ceil(pause / 1000)} s`,
    );
  }

  /**
   * Prepares a service's message for display. Secrets are removed before it is shortened, since a
   * cut secret would not be found.
   */
  private shown(text: string): string {
    const clean = [...this.tokens].reduce((rest, token) => rest.replaceAll(token, HIDDEN), text);
    return scrubSecrets(clean, this.secrets).replace(/\s+/g, ' ').slice(0, SHOWN_LENGTH);
  }
}

function urlOf(base: string, { path, query = {} }: WebRequest): URL {
  // The slash ends the host name, so a path that came from a reply cannot change the host.
  const url = new URL(path === '' ? base : `${base.replace(/\/+$/, '')}/${path.replace(/^\//, '')}`);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
  return url;
}

async function textOf(body: AsyncIterable<Uint8Array>): Promise<string> {
  return (await bytesOf(body)).toString();
}

function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
