import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

/** Stands between processes and a test server, to see their traffic and to hold it or break it. */
export class TcpProxy {
  /** The server's URL, by way of this proxy. */
  url = '';
  /** How many replies have been withheld. */
  withheld = 0;
  /** The most clients that have been connected at one time. */
  mostAtOnce = 0;
  private clients = 0;
  private readonly sockets = new Set<Socket>();
  private readonly requests: Buffer[] = [];
  private withholdAfter?: RegExp;
  private held?: (() => void)[];
  private down = false;

  private constructor(
    /** Where new connections go. */
    public serverUrl: string,
    private readonly keepsTraffic: boolean,
  ) {}

  /** It closes when the test ends. */
  static async to(serverUrl: string, { keepsTraffic = true } = {}): Promise<TcpProxy> {
    const proxy = new TcpProxy(serverUrl, keepsTraffic);
    const listener = createServer({ noDelay: true }, (client) => proxy.accept(client)).listen(0, '127.0.0.1');
    await once(listener, 'listening');
    onTestFinished(() => {
      listener.close();
      proxy.goDown();
    });
    const host = `127.0.0.1:${(listener.address() as AddressInfo).port}`;
    proxy.url = Object.assign(new URL(serverUrl), { host }).href;
    return proxy;
  }

  isInUse(): boolean {
    return this.sockets.size > 0;
  }

  /** All that clients have sent. */
  traffic(): string {
    return Buffer.concat(this.requests).toString('latin1');
  }

  /** A connection gets no more replies once what it has sent matches. */
  withholdRepliesAfter(pattern: RegExp): void {
    this.withholdAfter = pattern;
  }

  /** Keeps requests from the server until `restore`. */
  hold(): void {
    this.held = [];
  }

  /** Breaks every connection, and each new one until `restore`. */
  goDown(): void {
    this.down = true;
    for (const socket of this.sockets) socket.destroy();
  }

  restore(): void {
    for (const forward of this.held ?? []) forward();
    this.held = this.withholdAfter = undefined;
    this.down = false;
  }

  private accept(client: Socket): void {
    if (this.down) return void client.destroy();
    const { hostname: host, port } = new URL(this.serverUrl);
    this.mostAtOnce = Math.max(this.mostAtOnce, ++this.clients);
    client.once('end', () => this.clients--);
    const server = connect({ host, port: Number(port), noDelay: true });
    for (const [socket, other] of [
      [client, server],
      [server, client],
    ] as const) {
      this.sockets.add(socket);
      socket.on('error', () => other.destroy());
      socket.on('close', () => {
        this.sockets.delete(socket);
        other.end();
      });
    }
    let sent = '';
    let muted = false;
    client.on('data', (bytes) => {
      if (this.keepsTraffic) this.requests.push(bytes);
      if (this.withholdAfter) muted ||= this.withholdAfter.test((sent += bytes.toString('latin1')));
      if (this.held) this.held.push(() => server.write(bytes));
      else server.write(bytes);
    });
    server.on('data', (bytes) => (muted ? this.withheld++ : client.write(bytes)));
  }
}
