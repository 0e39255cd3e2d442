import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { type Duplex, pipeline } from 'node:stream';
import { connect as connectTls, TLSSocket } from 'node:tls';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { tempFolder } from '#testing';

export interface Certificate {
  cert: string;
  key: string;
  file: string;
}

const MYSQL_TLS_REQUEST_BYTES = 36;

/** Self-signed, and so its own authority. `names` are as in `DNS:a,IP:127.0.0.1`. */
export async function makeCertificate(names: string): Promise<Certificate> {
  const cwd = await tempFolder();
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -keyout key -out cert';
  const subject = ['-subj', '/CN=test', '-addext', `subjectAltName=${names}`];
  await promisify(execFile)('openssl', [...request.split(' '), ...subject], { cwd });
  const file = join(cwd, 'cert');
  return { cert: await readFile(file, 'utf8'), key: await readFile(join(cwd, 'key'), 'utf8'), file };
}

/** The URL of a test server behind a listener that takes only TLS, with this certificate. It ends with the test. */
export async function behindTls(serverUrl: string, { cert, key }: Certificate): Promise<URL> {
  const server = new URL(serverUrl);
  const sockets: Socket[] = [];

  async function accept(client: Socket): Promise<void> {
    let upstream = connect(Number(server.port), server.hostname);
    for (const socket of [client, upstream]) sockets.push(socket.on('error', () => undefined));
    if (server.protocol === 'postgres:') {
      await once(client, 'data');
      client.write('S');
    }
    if (server.protocol === 'mysql:') {
      client.write((await once(upstream, 'data'))[0]);
      upstream.write(await take(client, MYSQL_TLS_REQUEST_BYTES));
      // The test server has a certificate of its own making.
      upstream = connectTls({ socket: upstream, rejectUnauthorized: false });
    }
    const secure = new TLSSocket(client, { isServer: true, cert, key });
    pipeline(secure, upstream, secure, () => undefined);
  }

  const listener = createServer((client) => void accept(client).catch(() => client.destroy())).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(new URL(serverUrl), { port: (listener.address() as AddressInfo).port });
}

async function take(stream: Duplex, bytes: number): Promise<Buffer> {
  while (stream.readableLength < bytes) await once(stream, 'readable');
  return stream.read(bytes) as Buffer;
}
