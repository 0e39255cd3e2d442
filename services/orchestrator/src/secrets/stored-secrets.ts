import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import {
  commonFields,
  type ConfigPath,
  type Connection,
  type Connector,
  findSettings,
  HIDDEN,
  hideSecrets,
  SECRET_NAME,
  sessionFields,
} from '#model';
import { changedPaths, isObject, leavesOf } from '../api/settings-diff.js';

/** A part of a stored definition, and the same part as a reply shows it. */
interface Part {
  stored: unknown;
  shown: unknown;
}

const NEVER_A_PLACE = ['name', ...Object.keys(commonFields), ...Object.keys(sessionFields)];
/** Such a header can make a shared front end pass the request to another service. */
const ROUTING_HEADER = /^(x-forwarded-)?host$/i;

/** Puts the stored secret into each setting that was sent just as a reply shows it. */
export function withStoredSecrets<T>(schema: z.ZodType, sent: T, stored: object): T {
  return restored(sent, { stored, shown: hideSecrets(schema, stored) }) as T;
}

/**
 * Returns a changed setting that may decide where a connection's secrets are sent. Every setting counts as one, unless
 * it is known not to, so that a plugin is safe without saying anything.
 */
export function changedPlaceOf(connector: Connector, stored: Connection, edited: object): ConfigPath | undefined {
  const harmless = [...NEVER_A_PLACE, ...(connector.contentSettings ?? [])];
  // A secret that is a URL or a connection string names a place itself.
  const credentials = [stored, edited].flatMap((settings) =>
    findSettings(
      connector.settings,
      settings,
      (_, { writeOnly, 'x-secrets-in': parts }, path) =>
        writeOnly === true && !parts && SECRET_NAME.test(String(path.at(-1))),
    ),
  );
  return changedPaths(stored, edited).find(
    (path) =>
      path.some((step) => ROUTING_HEADER.test(String(step))) ||
      !(harmless.includes(String(path[0])) || credentials.some((other) => isDeepStrictEqual(other, path))),
  );
}

function restored(sent: unknown, { stored, shown }: Part): unknown {
  if (typeof sent === 'string') return sent === shown ? stored : sent;
  if (Array.isArray(sent) && Array.isArray(stored) && Array.isArray(shown)) {
    const origins = originsOf(
      sent,
      stored.map((item: unknown, index) => ({ stored: item, shown: shown[index] as unknown })),
    );
    return sent.map((item: unknown, index) => {
      const origin = origins.get(index);
      return origin ? restored(item, origin) : item;
    });
  }
  if (!isObject(sent) || !isObject(stored) || !isObject(shown)) return sent;
  return Object.fromEntries(
    Object.entries(sent).map(([key, value]) => [key, restored(value, { stored: stored[key], shown: shown[key] })]),
  );
}

/**
 * Finds, by index, the stored item from which each sent item with a hidden secret comes. Items may have been added,
 * moved or removed, and one whose origin is in doubt gets none.
 */
function originsOf(sent: unknown[], parts: Part[]): Map<number, Part> {
  const origins = new Map<number, Part>();
  const unused = new Set(parts.filter(({ stored, shown }) => !isDeepStrictEqual(stored, shown)));
  const open = new Set([...sent.keys()].filter((index) => JSON.stringify(sent[index]).includes(HIDDEN)));
  const inPlace = new Map(open.size === unused.size ? [...open].map((index, at) => [index, [...unused][at]]) : []);
  const byName = (item: unknown): string => JSON.stringify((isObject(item) && item.name) || item);
  // Items are paired by name, or by all that they show if they have none. Those that are left are paired in order.
  for (const keyOf of [byName, () => '']) {
    for (const key of new Set([...open].map((index) => keyOf(sent[index])))) {
      const indexes = [...open].filter((index) => keyOf(sent[index]) === key);
      const candidates = [...unused].filter(({ shown }) => keyOf(shown) === key);
      const areAlike = new Set(candidates.map(secretsIn)).size === 1;
      if (candidates.length !== indexes.length && !areAlike) continue;
      for (const [at, origin] of candidates.slice(0, indexes.length).entries()) {
        const index = indexes[at] as number;
        origins.set(index, origin);
        open.delete(index);
        unused.delete(origin);
      }
    }
  }
  // A receiver that has left its place may be another one that was edited to look like it, whose address differs.
  for (const [index, origin] of origins) {
    const stays = [...inPlace].some(([at, part]) => part === origin && isDeepStrictEqual(sent[at], sent[index]));
    if (!stays && isKnownOnlyBySecret(sent[index])) origins.delete(index);
  }
  return origins;
}

function isKnownOnlyBySecret(item: unknown): boolean {
  return isObject(item) && item.name === undefined && Object.values(item).includes(HIDDEN);
}

function secretsIn({ stored, shown }: Part): string {
  const visible = leavesOf(shown);
  return JSON.stringify([...leavesOf(stored)].filter(([path, value]) => visible.get(path) !== value));
}
