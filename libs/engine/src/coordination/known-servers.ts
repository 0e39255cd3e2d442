import { hash } from 'node:crypto';
import type { Connection, MillraceError } from '#model';

const MOST_REMEMBERED = 10_000;

/** The connections that have worked in this process, with exactly these settings. */
const answered = new Set<string>();

export function noteAnswered(config: Connection | undefined): void {
  if (answered.size >= MOST_REMEMBERED) answered.clear();
  if (config) answered.add(fingerprintOf(config));
}

/** Whether the connection has worked before. If so, a failure to reach it is an outage and not a wrong address. */
export function hasAnswered(config: Connection | undefined): boolean {
  return config !== undefined && answered.has(fingerprintOf(config));
}

/** The drivers pass on Node's own words for a name that does not resolve. */
export function isUnknownHost({ message }: MillraceError): boolean {
  return message.includes('getaddrinfo');
}

function fingerprintOf(config: Connection): string {
  return hash('sha256', JSON.stringify(config));
}
