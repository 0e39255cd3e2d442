import { createHash, randomUUID } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { type Connection, sessionLimits } from '#model';
import { inSlot } from './in-slot.js';

type Release = () => void;

export interface PlaceRequest {
  id: string;
  connection: string;
  /** Whether the session is long-lived, as one that keeps a snapshot open is. The metadata has a column of this name. */
  held: boolean;
  most: number;
}

/**
 * The queue in which the processes of a service wait for sessions. A request lapses unless it is repeated within
 * `seconds`.
 */
export interface SessionLine {
  /** Joins the queue or stays in it. Returns true once the request is granted. */
  ask(request: PlaceRequest, seconds: number): Promise<boolean>;
  renew(request: PlaceRequest, seconds: number): Promise<void>;
  leave(request: PlaceRequest): Promise<void>;
}

type TakePlace = (request: PlaceRequest, signal?: AbortSignal) => Promise<Release>;

let takeSharedPlace: TakePlace | undefined;

const limitsByConnection = new Map<string, { all: LimitFunction; held: LimitFunction }>();

export function maxConnectionsOf(config: Connection): number {
  return config.maxConnections ?? Infinity;
}

/** Makes every later session of this process also count against the limits that it shares with other processes. */
export function shareSessionLimits(takePlace: TakePlace): void {
  takeSharedPlace = takePlace;
  sessionLimits.areShared = true;
}

/** Waits for one of the connection's `maxConnections`. A `held` session is long-lived: it outlasts other sessions of its run. */
export async function takeSession(
  connection: string,
  config: Connection,
  held: boolean,
  signal?: AbortSignal,
): Promise<Release> {
  const most = maxConnectionsOf(config);
  if (most === Infinity) return () => undefined;
  const id = createHash('sha256').update(JSON.stringify(config)).digest('hex');
  const limits = limitsByConnection.get(id) ?? { all: pLimit(most), held: pLimit(mostHeld(most)) };
  limitsByConnection.set(id, limits);
  const taken: Release[] = [];
  const release = (): void => taken.splice(0).forEach((free) => free());
  try {
    if (held) taken.push(await take(limits.held, signal));
    taken.push(await take(limits.all, signal));
    if (takeSharedPlace) taken.push(await takeSharedPlace({ id: randomUUID(), connection, held, most }, signal));
    return release;
  } catch (error) {
    release();
    throw error;
  }
}

/**
 * Returns the requests that are or may be granted. `line` has the granted ones first, and then the others in their
 * order.
 */
export function firstInLine<Place extends { held: boolean; granted: boolean }>(line: Place[], most: number): Place[] {
  const placed: Place[] = [];
  for (const place of line) {
    const fits = placed.length < most && (!place.held || placed.filter(({ held }) => held).length < mostHeld(most));
    if (place.granted || fits) placed.push(place);
  }
  return placed;
}

/** Long-lived sessions always leave one session free, since otherwise they could wait for each other for ever. */
function mostHeld(most: number): number {
  return Math.max(most - 1, 1);
}

/** Takes a slot, and keeps it until the function that it returns is called. */
function take(limit: LimitFunction, signal?: AbortSignal): Promise<Release> {
  return new Promise((resolve, reject) => {
    inSlot(limit, signal, () => new Promise<void>((release) => resolve(release))).catch(reject);
  });
}
