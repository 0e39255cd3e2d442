import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'lossless-json';
import type { z } from 'zod';
import { MillraceError, scrubSecrets } from '#model';
import { bytesOf } from '#staging';
import { Pacer } from './pacer.js';
import { errorOfRefusal, readReply, RefusedRequest, type RefusalReader, retryAfterMs } from './replies.js';
import { BrokenConnection, type Outgoing, readHead, type Reply, send } from './send.js';

/** The base URL of requests, and their credentials, which go to no other origin. */
export interface Access {
  base: string;
  authorization?: string;
  headers?: Record<string, string>;
  query?: Record<string, string>;
  /** Set for a token that a new login can replace, to the time in milliseconds at which that is due. */
  renewAt?: number;
}

export interface Service {
  name: string;
  /** Called before the first request, and again with an access that has expired. */
  access(expired?: Access): Promise<Access>;
  readRefusal: RefusalReader;
  /** Set if the service counts its own 5xx errors against the quota. Only the step's retries then repeat a request. */
  countsServerErrors?: true;
  /** Set to follow redirects. It is called before each request, and throws if the address may not be requested. */
  checkAddress?(url: URL, isOwn: boolean): void;
  requestsPerSecond?: number;
  timeoutMs?: number;
}

export interface WebRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH';
  /** The path below the base URL, or a whole address that a reply gave. */
  path: string | URL;
  query?: Record<string, string | number | undefined>;
  json?: object;
  body?: URLSearchParams | Uint8Array;
  headers?: Record<string, string>;
  /** Set for a request that must not take effect twice. It is sent again only if the service has refused it. */
  once?: true;
  /** Set if the caller asks for less after a gateway's timeout, so that this request is not repeated. */
  mayBeTooLarge?: boolean;
  timeoutMs?: number;
  /** Replaces the session's signal, so that a cleanup request can be sent after the session was aborted. */
  signal?: AbortSignal;
}

const MOST_TRIES = 6;
const MOST_REDIRECTS = 10;
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 300_000;
/** Salesforce and Mailchimp time a request out after two minutes, so this waits a little longer. */
const TIMEOUT_MS = 130_000;
const REFUSAL_BYTES = 64 * 1024;
const SHOWN_LENGTH = 600;

/** Sends one session's requests to a web service, and repeats those that are throttled, cut or met by a fault. */
export class HttpClient {
  private current?: Promise<Access>;
  private repliedAt?: number;
  /** The credentials that have been sent, which a reply may quote. */
  private readonly sent = new Set<string>();
  private readonly ownPacer = new Pacer();

  constructor(
    private readonly service: Service,
    /** The connection's secrets, from `secretsOf`. They are removed from the service's error messages. */
    private readonly secrets: string[],
    readonly signal?: AbortSignal,
  ) {
    // Each of the requests that run at once listens to it.
    if (signal) setMaxListeners(Infinity, signal);
  }

  /** Numbers arrive as `LosslessNumber`s. */
  json<T>(request: WebRequest, shape: z.ZodType<T>): Promise<T> {
    return this.exchange(request, async ({ body }) => readReply(this.service.name, String(await bytesOf(body)), shape));
  }

  bytes(request: WebRequest): Promise<{ headers: Headers; bytes: Buffer }> {
    return this.exchange(request, async ({ headers, body }) => ({ headers, bytes: await bytesOf(body) }));
  }

  /** The request is repeated if its reply breaks within the first `headBytes`, which are read before it returns. */
  stream(request: WebRequest, headBytes = -1): Promise<Reply> {
    return this.exchange(request, async (reply) => {
      const { head, rest } = await readHead(reply.body, headBytes);
      async function* body(): AsyncGenerator<Uint8Array> {
        try {
          for (let piece = head.shift(); piece; piece = head.shift()) yield piece;
          if (rest) yield* { [Symbol.asyncIterator]: () => rest };
        } finally {
          await rest?.return?.();
        }
      }
      return { ...reply, body: body() };
    });
  }

  /** The service's time at its latest reply, in milliseconds but accurate to a second, or else the local time. */
  get clock(): number {
    return this.repliedAt ?? Date.now();
  }

  access(expired?: Access): Promise<Access> {
    return (this.current ??= this.service.access(expired).catch((error: unknown) => {
      this.current = undefined;
      throw error;
    }));
  }

  /** Prepares a service's message for display. Secrets go first, since one that is cut would not be found. */
  shown(text: string): string {
    return scrubSecrets(text, [...this.sent, ...this.secrets])
      .replace(/\s+/g, ' ')
      .slice(0, SHOWN_LENGTH);
  }

  private async exchange<T>(request: WebRequest, take: (reply: Reply) => Promise<T>): Promise<T> {
    const { requestsPerSecond, countsServerErrors } = this.service;
    const signal = request.signal ?? this.signal;
    let isRenewed = false;
    for (let tries = 1; ; tries++) {
      const login = this.access();
      let access = await login;
      const pacer = requestsPerSecond ? Pacer.shared(new URL(access.base).origin, requestsPerSecond) : this.ownPacer;
      if ((access.renewAt ?? Infinity) < Date.now()) access = await this.renew(login);
      let pause = FIRST_PAUSE_MS * 2 ** (tries - 1) * (0.75 + Math.random() / 2);
      try {
        const reply = await this.follow(request, access, pacer, signal);
        const { status, headers } = reply;
        this.repliedAt = Date.parse(headers.get('date') ?? '') || undefined;
        if (status >= 200 && status < 300) return await take(reply);
        const text = await shortTextOf(reply);
        if (status === 401 && access.renewAt !== undefined && !isRenewed) {
          isRenewed = true;
          await this.renew(login);
          continue;
        }
        const asked = retryAfterMs(headers);
        const failure = this.errorOf(reply, text, asked);
        const mayRepeat =
          status < 500 || !(request.once ?? countsServerErrors ?? (status === 504 && request.mayBeTooLarge));
        if (failure.remedy !== 'retry' || !mayRepeat || tries >= MOST_TRIES) throw failure;
        pause = asked ?? pause;
        if (asked !== undefined || status === 429) pacer.pause(pause);
      } catch (error) {
        if (!(error instanceof BrokenConnection) || request.once || tries >= MOST_TRIES) throw error;
      }
      await sleep(pause, undefined, { signal });
    }
  }

  /** Logs in again, unless another request has found this login expired first. */
  private async renew(login: Promise<Access>): Promise<Access> {
    const expired = await login;
    if (this.current === login) this.current = undefined;
    return this.access(expired);
  }

  private async follow(request: WebRequest, access: Access, pacer: Pacer, signal?: AbortSignal): Promise<Reply> {
    const { service } = this;
    const { json, body, timeoutMs = service.timeoutMs ?? TIMEOUT_MS } = request;
    const type = json ? 'application/json' : body instanceof URLSearchParams && 'application/x-www-form-urlencoded';
    let url = urlOf(access.base, request);
    let content: Pick<Outgoing, 'method' | 'body'> = {
      method: request.method ?? 'GET',
      body: json ? stringify(json) : body instanceof URLSearchParams ? String(body) : body,
    };
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const isOwn = this.prepareAddress(url, access, content.body !== undefined);
      const { authorization } = access;
      if (authorization) this.sent.add(authorization.replace(/^\w+ /, '').trim());
      const headers = lowerCased({
        accept: 'application/json',
        ...(type && content.body !== undefined && { 'content-type': type }),
        ...(isOwn && { ...access.headers, ...request.headers, ...(authorization && { authorization }) }),
      });
      await pacer.turn(signal);
      const reply = await send(service.name, url, { ...content, headers, timeoutMs, signal });
      const location = [301, 302, 303, 307, 308].includes(reply.status) && reply.headers.get('location');
      const next = location && service.checkAddress && URL.parse(location, url.href);
      if (!next) return reply;
      await shortTextOf(reply);
      url = next;
      if (reply.status === 303) content = { method: 'GET' };
    }
    throw new MillraceError('service_error', `${service.name} redirects more than ${MOST_REDIRECTS} times`);
  }

  /** Puts the credentials into an address of the service's own, and takes them out of any other. Returns which it is. */
  private prepareAddress(url: URL, { base, query = {} }: Access, hasBody: boolean): boolean {
    const own = new URL(base);
    [url.username, url.password] = ['', ''];
    // A service behind a proxy that ends TLS often writes its links with http.
    if (url.protocol === 'http:' && url.host === own.host) url.protocol = own.protocol;
    const isOwn = url.origin === own.origin;
    const refuse = (why: string): never => {
      throw new MillraceError(
        'permission_denied',
        `${this.service.name} leads to ${url.protocol}//${url.host}, ${why}`,
      );
    };
    if (url.protocol !== 'https:' && url.protocol !== own.protocol) refuse('which is not HTTPS');
    if (isOwn) {
      const missing = Object.entries(query).filter(([name, value]) => url.searchParams.get(name) !== value);
      for (const [name, value] of missing) url.searchParams.set(name, value);
    } else {
      if (hasBody || !this.service.checkAddress) refuse('another host, to which this request is not sent');
      for (const [name, value] of [...url.searchParams]) {
        if (scrubSecrets(value, this.secrets) !== value) url.searchParams.delete(name);
      }
    }
    this.service.checkAddress?.(url, isOwn);
    return isOwn;
  }

  private errorOf({ status, headers }: Reply, text: string, askedMs = 0): MillraceError {
    const { name, readRefusal } = this.service;
    const { reason, code } = readRefusal(status, jsonOrNothing(text), headers);
    const failure = errorOfRefusal(name, status, { code, reason: reason && this.shown(reason) });
    if (failure.remedy !== 'retry' || askedMs <= LONGEST_PAUSE_MS) return failure;
    const message = `${failure.message}; it asks for a wait of ${Math.ceil(askedMs / 1000)} s`;
    return new RefusedRequest('quota_exceeded', message, status);
  }
}

function urlOf(base: string, { path, query = {} }: WebRequest): URL {
  // The slash ends the host name, so a path that came from a reply cannot change the host.
  const below = (text: string): string => `${base.replace(/\/+$/, '')}/${text.replace(/^\//, '')}`;
  const url = new URL(path instanceof URL ? path : path === '' ? base : below(path));
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
  return url;
}

/** Header names ignore letter case, so of two that differ only in that, the later one counts. */
function lowerCased(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

async function shortTextOf({ body }: Reply): Promise<string> {
  const { head, rest } = await readHead(body, REFUSAL_BYTES);
  await rest?.return?.();
  return Buffer.concat(head).toString();
}

function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
