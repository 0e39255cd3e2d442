import { expect } from 'vitest';

export interface Reply {
  status: number;
  headers: Headers;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the tests' assertions are what checks it
  body: any;
}

/** A client of one server's /api/v1. */
export class ServiceApi {
  /** The text of every reply so far. */
  readonly replies: string[] = [];

  constructor(
    private readonly url: string,
    private readonly token: string,
  ) {}

  /** A body that is a string goes as it is. */
  async call(method: string, path: string, body?: unknown, headers: Record<string, string> = {}): Promise<Reply> {
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      body: typeof body === 'string' ? body : JSON.stringify(body),
      headers: {
        authorization: `Bearer ${this.token}`,
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
    });
    const text = await response.text();
    this.replies.push(text);
    return { status: response.status, headers: response.headers, body: text ? JSON.parse(text) : undefined };
  }

  /** The body of a reply that must be a success. */
  async ok(method: string, path: string, body?: unknown): Promise<Reply['body']> {
    const reply = await this.call(method, path, body);
    expect(reply.status, JSON.stringify(reply.body)).toBeLessThan(300);
    return reply.body;
  }

  async trigger(mapping: string): Promise<string> {
    return (await this.ok('POST', `/mappings/${mapping}/runs`)).id;
  }

  ended(runId: string): Promise<Reply['body']> {
    return this.ok('GET', `/runs/${runId}?wait=120`);
  }

  async run(mapping: string): Promise<Reply['body']> {
    return this.ended(await this.trigger(mapping));
  }
}
