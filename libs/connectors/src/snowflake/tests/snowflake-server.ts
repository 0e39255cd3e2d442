import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';

export interface SnowflakeServer {
  endpoint: string;
  paths: string[];
  statements: string[];
}

export interface Replies {
  login(data: Record<string, string>, query: URLSearchParams): boolean;
  /** The `data` of the reply, or a `code` that makes it a fault. */
  statement(sql: string): object | undefined;
}

export function resultOf(types: Record<string, string>, rowset: (string | null)[][]): object {
  const rowtype = Object.entries(types).map(([name, type]) => ({
    name,
    type,
    scale: 0,
    precision: 38,
    nullable: true,
  }));
  return { rowtype, rowset, total: rowset.length, returned: rowset.length, parameters: [], queryId: 'id' };
}

/** Speaks enough of Snowflake's HTTP protocol for its real SDK. It runs no SQL. */
export async function snowflakeServer(replies: Replies): Promise<SnowflakeServer> {
  const [paths, statements]: [string[], string[]] = [[], []];
  const answer = (url: URL, body: { data: Record<string, string>; sqlText?: string }): object => {
    paths.push(url.pathname);
    if (url.pathname.endsWith('login-request')) {
      return replies.login(body.data, url.searchParams)
        ? {
            success: true,
            data: {
              token: 't',
              masterToken: 'm',
              validityInSeconds: 3600,
              masterValidityInSeconds: 3600,
              parameters: [],
            },
          }
        : { success: false, code: '390144', message: 'JWT token is invalid.', data: {} };
    }
    if (body.sqlText === undefined) return { success: true };
    statements.push(body.sqlText);
    const data = replies.statement(body.sqlText) ?? resultOf({ status: 'text' }, []);
    return 'code' in data ? { success: false, ...data, data } : { success: true, data };
  };
  const server = createServer((request, response) => {
    void buffer(request).then((bytes) => {
      const text = String(request.headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes);
      const reply = answer(new URL(request.url ?? '', 'http://127.0.0.1'), JSON.parse(text || '{}') as never);
      response.setHeader('content-type', 'application/json').end(JSON.stringify(reply));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, paths, statements };
}
