import type { Socket } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { type Connection, type ConnectionOptions, createConnection } from 'mysql2';
import { codeOf } from '#model';
import { SERVER_NAME } from './catalog.js';
import { addressOf } from './connection-options.js';
import type { MysqlConfig } from './settings.js';

/** Identifies a session on its server. */
export interface Thread {
  id: string;
  server: string;
}

/** Closing waits only this long for the server, since on a dead network it would take minutes. */
const CLOSE_TIMEOUT_MS = 2000;

export async function connect(
  config: MysqlConfig,
  signal?: AbortSignal,
  more: ConnectionOptions = {},
): Promise<Connection> {
  const { options: usual, tlsIsOptional } = addressOf(config);
  const options = { ...usual, ...more };
  try {
    return await handshake(options, signal);
  } catch (error) {
    if (!tlsIsOptional || codeOf(error) !== 'HANDSHAKE_NO_SSL_SUPPORT') throw error;
    return handshake({ ...options, ssl: undefined }, signal);
  }
}

/** Destroys the socket. Unlike the driver's `destroy`, this fails the running statement. */
export function cut(connection: Connection): void {
  socketOf(connection).destroy();
}

export function socketOf(connection: Connection): Socket {
  return (connection as Connection & { stream: Socket }).stream;
}

export async function disconnect(connection: Connection): Promise<void> {
  await new Promise<void>((resolve) => {
    setTimeout(resolve, CLOSE_TIMEOUT_MS).unref();
    connection.end(() => resolve());
  });
  cut(connection);
}

/**
 * Kills a session from a new connection. The server would otherwise finish a lost client's
 * statement, and keep its locks until then.
 */
export async function killThread(config: MysqlConfig, { id, server }: Thread): Promise<void> {
  const connection = await connect(config, AbortSignal.timeout(CLOSE_TIMEOUT_MS)).catch(() => undefined);
  if (!connection) return;
  const ask = (sql: string): Promise<[unknown, unknown]> =>
    connection.promise().query({ sql, timeout: CLOSE_TIMEOUT_MS });
  try {
    const [rows] = await ask(`SELECT ${SERVER_NAME}`);
    // Behind a load balancer this may be another server, where the id belongs to another session.
    if (isDeepStrictEqual(rows, [[server]])) await ask(`KILL ${id}`);
  } catch {
    // The session has already ended, or the server cannot be reached.
  }
  await disconnect(connection);
}

async function handshake(options: ConnectionOptions, signal?: AbortSignal): Promise<Connection> {
  signal?.throwIfAborted();
  const connection = createConnection(options);
  // For an IP address the driver names no host to Node, which would then check the certificate against "localhost".
  Object.assign(socketOf(connection), { _host: options.host });
  const abandon = (): void => cut(connection);
  signal?.addEventListener('abort', abandon);
  try {
    await new Promise((resolve, reject) => connection.on('error', reject).once('connect', resolve));
    return connection;
  } catch (error) {
    abandon();
    throw error;
  } finally {
    signal?.removeEventListener('abort', abandon);
  }
}
