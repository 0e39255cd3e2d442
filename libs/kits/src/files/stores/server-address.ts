import { unescape } from 'node:querystring';
import type { FilePlace } from '../settings.js';

export interface ServerAddress {
  host: string;
  port: number;
  user?: string;
  password?: string;
  /** The folder is absolute, or relative to the user's login folder. */
  folder: string;
}

export const SERVER_TIMEOUT_MS = 30_000;

export function serverAddressOf({ path, user, password }: FilePlace, usualPort: number): ServerAddress {
  const url = new URL(path);
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || usualPort),
    user: user ?? (unescape(url.username) || undefined),
    password: password ?? (unescape(url.password) || undefined),
    folder: unescape(url.pathname).replace(/^\/~(\/|$)/, ''),
  };
}
