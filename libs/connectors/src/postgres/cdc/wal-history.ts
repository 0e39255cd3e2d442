import { randomBytes } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { itemAt, MillraceError } from '#model';
import { queryTexts, type Session } from '#kits/database/session';
import { postgresDialect as dialect } from '../dialect.js';
import { parseLsn, showLsn } from './lsn.js';
import type { FeedObjects } from './names.js';
import { Slot } from './slot.js';

/** More than the length of a token's record. */
const TOKEN_RECORD_BYTES = 1024n;
const FIRST_VERSION_WITH_MESSAGES = 140_000;
const MOST_REMEMBERED = 100;

/**
 * A random text that was written to the log after the rows were read. A log that has it at that position has every
 * transaction that the target has seen, whichever server holds it now.
 */
export interface Seal {
  token: string;
  /** Where the token's record ends. */
  position: string;
}

/** How much of an earlier incarnation's log a running server is known to have, and where it is known to lack it. */
interface Findings {
  has: bigint;
  lacks?: bigint;
  inTurn: LimitFunction;
}

/** Each table is planned in a session of its own, so this is kept for the process. Its entries never become wrong. */
const findingsByServer = new Map<string, Findings>();

export async function newSeal(flushLog: (token: string) => Promise<string>): Promise<Seal> {
  const token = randomBytes(12).toString('hex');
  return { token, position: await flushLog(token) };
}

export function showHistory(incarnation: string, { token, position }: Seal): string {
  return `${incarnation} ${token} ${position}`;
}

export function parseHistory(history: string): { incarnation: string; seal?: Seal } {
  const [incarnation = '', token, position] = history.split(' ');
  return { incarnation, seal: token && position ? { token, position } : undefined };
}

/**
 * Whether the running server has the log of an earlier one up to the seal. `search` is called only if the answers for
 * other seals of that server do not settle it.
 */
export function hasLogUpTo(
  incarnations: { earlier: string; running: string },
  seal: Seal,
  search: () => Promise<boolean>,
): Promise<boolean> {
  const [key, position] = [JSON.stringify(incarnations), parseLsn(seal.position)];
  if (findingsByServer.size > MOST_REMEMBERED) findingsByServer.clear();
  const findings = findingsByServer.get(key) ?? { has: 0n, inTurn: pLimit(1) };
  findingsByServer.set(key, findings);
  return findings.inTurn(async () => {
    if (position <= findings.has) return true;
    if (findings.lacks !== undefined && position >= findings.lacks) return false;
    const isFound = await search();
    findings[isFound ? 'has' : 'lacks'] = position;
    return isFound;
  });
}

/** Looks for the seal's token in the log. The session gets a temporary copy of the slot, so it must not be pooled. */
export async function findSeal(session: Session, { slot, publication }: FeedObjects, seal: Seal): Promise<boolean> {
  const [version] = await queryTexts(session, 'SHOW server_version_num');
  // The pgoutput of version 13 leaves out messages. test_decoding comes with PostgreSQL, but may not be installed.
  const hasMessages = Number(version) >= FIRST_VERSION_WITH_MESSAGES;
  const options = ['proto_version', '1', 'publication_names', dialect.identifier(publication), 'messages', 'true'];
  const copy = await new Slot(session, slot).temporaryCopy(hasMessages ? 'pgoutput' : 'test_decoding');
  const [name, end, token] = [copy.name, seal.position, seal.token].map((text) => dialect.literal(text));
  const listed = hasMessages ? options.map((option) => `, ${dialect.literal(option)}`).join('') : '';
  // Advancing decodes no rows, so a long way to the token costs little.
  await copy.advance(showLsn(parseLsn(seal.position) - TOKEN_RECORD_BYTES));
  try {
    const found = await queryTexts(
      session,
      `SELECT count(*) FROM pg_logical_slot_peek_binary_changes(${name}, ${end}, NULL${listed})
       WHERE position(convert_to(${token}, 'UTF8') IN data) > 0`,
    );
    return itemAt(found, 0) !== '0';
  } catch (error) {
    if (hasMessages || MillraceError.from(error).remedy !== 'stop') throw error;
    return false;
  }
}
