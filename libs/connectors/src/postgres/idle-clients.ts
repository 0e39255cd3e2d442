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

/** By all that a client was opened with. Logging in costs more than the rest of a small table's run. */
const idle = new Map<string, Map<OpenClient, () => void>>();

export function takeIdleClient(key: string): OpenClient | undefined {
  for (const [open, wake] of idle.get(key) ?? []) {
    wake();
    return open;
  }
  return undefined;
}

export function isWorthKeeping({ openedAt }: OpenClient): boolean {
  return Date.now() - openedAt < OLDEST_MS;
}

/** It does not keep the process alive. */
export function keepIdleClient(key: string, open: OpenClient): void {
  const { client } = open;
  const { stream } = client.connection;
  const socket = stream as typeof stream & NodeJS.RefCounted;
  const peers = idle.get(key) ?? new Map<OpenClient, () => void>();
  const wake = (): void => {
    clearTimeout(timer);
    client.off('error', retire);
    peers.delete(open);
    if (peers.size === 0) idle.delete(key);
    socket.ref();
  };
  const retire = (): void => {
    wake();
    socket.unref();
    client.on('error', () => undefined);
    client.end().catch(() => undefined);
  };
  const timer = setTimeout(retire, LONGEST_IDLE_MS).unref();
  client.on('error', retire);
  socket.unref();
  idle.set(key, peers.set(open, wake));
}
