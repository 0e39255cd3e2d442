import type pg from 'pg';

/**
 * An idle client is kept long enough to span the steps of a run and the tables of a wildcard, but not long enough to
 * block others. With a distant server the steps take longer, just as the login does.
 */
const IDLE = { leastMs: 1_000, mostMs: 5_000, logins: 20 };
const CLOSE_TIMEOUT_MS = 1_000;
/** Older clients are not reused, so that a change of password, role or address takes effect. */
const OLDEST_MS = 30_000;

export interface OpenClient {
  client: pg.Client;
  openedAt: number;
  loginMs: number;
  /** The requested settings that the server supports. */
  settings: Record<string, string>;
  /** Whether it reaches the server through a connection pooler. */
  pooled: boolean;
}

interface IdleClient {
  /** The settings that it was opened with. */
  purpose: string;
  wake(): OpenClient;
  retire(): Promise<void>;
}

/**
 * Idle clients, by their connection's settings. They are reused because logging in costs more than
 * the rest of a small table's run.
 */
const idle = new Map<string, Set<IdleClient>>();
const closing = new Set<Promise<void>>();

export function takeIdleClient(connection: string, purpose: string): OpenClient | undefined {
  return [...(idle.get(connection) ?? [])].find((client) => client.purpose === purpose)?.wake();
}

/**
 * Closes an idle client before a new session opens, since idle clients count against
 * `maxConnections` too.
 */
export async function makeRoom(connection: string): Promise<void> {
  const [oldest] = idle.get(connection) ?? [];
  await Promise.all([oldest?.retire(), ...closing]);
}

export function isWorthKeeping({ openedAt }: OpenClient): boolean {
  return Date.now() - openedAt < OLDEST_MS;
}

/** Keeps a client for reuse. An idle client does not keep the process alive. */
export function keepIdleClient(connection: string, purpose: string, open: OpenClient): void {
  const { client } = open;
  const { stream } = client.connection;
  const socket = stream as typeof stream & NodeJS.RefCounted;
  const peers = idle.get(connection) ?? new Set<IdleClient>();
  const wake = (): OpenClient => {
    clearTimeout(timer);
    client.off('error', onIdleEnd);
    peers.delete(self);
    if (peers.size === 0) idle.delete(connection);
    socket.ref();
    return open;
  };
  const retire = (): Promise<void> => {
    wake().client.on('error', () => undefined);
    // A clean close waits for the server, which takes minutes on a dead network, so the socket is
    // destroyed after a timeout.
    const closeTimer = setTimeout(() => stream.destroy(), CLOSE_TIMEOUT_MS);
    const ended = client.end().catch(() => undefined);
    closing.add(ended);
    return ended.then(() => {
      clearTimeout(closeTimer);
      closing.delete(ended);
    });
  };
  const onIdleEnd = (): void => void retire();
  const self = { purpose, wake, retire };
  const idleMs = Math.min(Math.max(open.loginMs * IDLE.logins, IDLE.leastMs), IDLE.mostMs);
  const timer = setTimeout(onIdleEnd, idleMs).unref();
  client.on('error', onIdleEnd);
  socket.unref();
  idle.set(connection, peers.add(self));
}
