import type pg from 'pg';

/** Long enough to span the steps of a run and the tables of a wildcard, and too short to be in anyone's way. */
const LONGEST_IDLE_MS = 1_000;
/** So that a change of password, role or address takes effect. */
const OLDEST_MS = 30_000;

export interface OpenClient {
  client: pg.Client;
  openedAt: number;
  /** Those of the wanted settings that the server has. */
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

/** By the settings of their connection. Logging in costs more than the rest of a small table's run. */
const idle = new Map<string, Set<IdleClient>>();
const closing = new Set<Promise<void>>();

export function takeIdleClient(connection: string, purpose: string): OpenClient | undefined {
  return [...(idle.get(connection) ?? [])].find((client) => client.purpose === purpose)?.wake();
}

/** For a new session of a limited connection, since idle ones count against the limit too. */
export async function makeRoom(connection: string): Promise<void> {
  const [oldest] = idle.get(connection) ?? [];
  await Promise.all([oldest?.retire(), ...closing]);
}

export function isWorthKeeping({ openedAt }: OpenClient): boolean {
  return Date.now() - openedAt < OLDEST_MS;
}

/** It does not keep the process alive. */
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
    // A polite end waits for the server, which a dead network would make last for minutes.
    const impatience = setTimeout(() => stream.destroy(), LONGEST_IDLE_MS);
    const ended = client.end().catch(() => undefined);
    closing.add(ended);
    return ended.then(() => {
      clearTimeout(impatience);
      closing.delete(ended);
    });
  };
  const onIdleEnd = (): void => void retire();
  const self = { purpose, wake, retire };
  const timer = setTimeout(onIdleEnd, LONGEST_IDLE_MS).unref();
  client.on('error', onIdleEnd);
  socket.unref();
  idle.set(connection, peers.add(self));
}
