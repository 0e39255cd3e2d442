import { setTimeout as sleep } from 'node:timers/promises';
import { queryTexts, type Session } from '#kits/database/session';
import { parseLsn, showLsn } from './lsn.js';
import type { ReplicationSession } from './replication.js';
import { Slot } from './slot.js';

/** A standby that is streaming confirms a position well within this time. */
const STANDBY_WAIT_MS = 200;
const POLL_MS = 20;

/** Gives a row for each slot in `synchronized_standby_slots`, with its position unless it is missing or unusable. */
const STANDBY_POSITIONS = `SELECT coalesce(restart_lsn::text, '')
  FROM regexp_split_to_table(current_setting('synchronized_standby_slots'), '[\\s,"]+') AS listed (name)
    LEFT JOIN pg_replication_slots ON slot_name = lower(name) AND slot_type = 'physical' AND invalidation_reason IS NULL
  WHERE name <> ''`;

/**
 * Advances a slot, and keeps it a failover slot where the server has those.
 *
 * Advancing a failover slot waits without end for the standbys in `synchronized_standby_slots`, so it is taken only as
 * far as they are. If that setting names a slot that does not exist, it could never move, and would fill the disk. It is
 * then an ordinary slot until the setting is right again.
 */
export async function advanceSlot(
  session: Session,
  name: string,
  position: bigint,
  replication: () => ReplicationSession,
): Promise<void> {
  const slot = new Slot(session, name);
  const { failover = null } = (await slot.facts()) ?? {};
  if (failover === null) return slot.advance(showLsn(position));
  const reachable = await confirmedByStandbys(session, position);
  const canFailOver = reachable !== undefined;
  const alter = (): Promise<void> => replication().use((other) => new Slot(other, name).setFailover(canFailOver));
  if (failover && !canFailOver) await alter();
  // An ordinary slot works too, so a server that refuses the change must not keep it from moving.
  if (!failover && canFailOver) await alter().catch(() => undefined);
  await slot.advance(showLsn(reachable ?? position));
}

/** Returns how much of the log up to the position all the standbys have, or undefined if one of them has no slot. */
async function confirmedByStandbys(session: Session, position: bigint): Promise<bigint | undefined> {
  for (const deadline = Date.now() + STANDBY_WAIT_MS; ; await sleep(POLL_MS)) {
    const positions = await queryTexts(session, STANDBY_POSITIONS);
    if (positions.includes('')) return undefined;
    const confirmed = positions.map(parseLsn).reduce((a, b) => (a < b ? a : b), position);
    if (confirmed === position || Date.now() > deadline) return confirmed;
  }
}
