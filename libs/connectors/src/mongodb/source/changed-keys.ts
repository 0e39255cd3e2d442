import type { Timestamp } from 'mongodb';
import { ChangesUnknown, type Position } from '#connector-api';
import { hasCode, HISTORY_LOST } from '../errors.js';
import type { Server } from '../server.js';
import { ChangeEvents, EXPIRED, REPLACED, timeAt } from './change-events.js';
import type { CollectionFacts } from './collection.js';

const AHEAD = 'the position lies after the last write of the server, as after a restore';

/** Yields batches of the keys that have changed from a position up to a time. Fails if the oplog does not name all. */
export async function* changedKeys(
  server: Server,
  { name, uuid }: CollectionFacts,
  { watermark, detail }: Pick<Position, 'watermark' | 'detail'>,
  time: Timestamp,
): AsyncGenerator<Buffer[]> {
  const from = timeAt(watermark ?? '');
  if (((detail as { uuid?: string } | undefined)?.uuid ?? uuid) !== uuid)
    throw new ChangesUnknown({ reason: REPLACED });
  if (from.greaterThan(time)) throw new ChangesUnknown({ reason: AHEAD, isLost: true });
  const events = new ChangeEvents(server, new Map([[name, from]]));
  try {
    for await (const { keys } of events.takeUpTo(time)) {
      if (keys === 'all') throw new ChangesUnknown({ reason: REPLACED });
      yield keys;
    }
  } catch (error) {
    throw hasCode(error, HISTORY_LOST) ? new ChangesUnknown({ reason: EXPIRED, isLost: true }) : error;
  } finally {
    await events.close();
  }
}
