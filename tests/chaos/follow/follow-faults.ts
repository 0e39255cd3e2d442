import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { waitFor } from '#testing';
import type { Dice } from '../../support/dice.js';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import type { Replica } from '../replica.js';
import { PATIENCE_MS } from '../traffic.js';
import { LEASE_SECONDS, type Site, type Stage } from './stage.js';

export interface Scene {
  stage: Stage;
  /** The databases of the copy that this fault is aimed at. */
  source: Site;
  target: Site;
  /** For this fault alone. */
  dice: Dice;
}

export interface FollowFault {
  name: string;
  /** How often it comes in fifty faults. Those that take seconds of CPU time to recover from are rare. */
  weight: number;
  /** Resolves once the fault is over. Other faults may begin before that. */
  strike(scene: Scene): Promise<unknown>;
}

const LEASE_MS = LEASE_SECONDS * 1000;
const LONGEST_CUT_MS = 500;
const COMMIT_AIM_MS = 2_000;

export const FOLLOW_FAULTS: FollowFault[] = [
  { name: 'cut a source', weight: 8, strike: ({ source, dice }) => cut(source.link, dice.below(LONGEST_CUT_MS)) },
  { name: 'cut a target', weight: 7, strike: ({ target, dice }) => cut(target.link, dice.below(LONGEST_CUT_MS)) },
  { name: 'cut a target as it commits', weight: 4, strike: loseCommitReply },
  { name: 'stall a link', weight: 6, strike: stallLink },
  { name: 'cut the metadata', weight: 4, strike: ({ stage, dice }) => cut(stage.metadata, dice.below(LEASE_MS)) },
  { name: 'cut S3', weight: 2, strike: ({ stage, dice }) => cut(stage.s3, dice.below(LEASE_MS)) },
  {
    name: 'restart Redis empty',
    weight: 2,
    strike: ({ stage: { redis } }) => inTurn(redis, () => redis.restartEmpty()),
  },
  { name: 'freeze a loader briefly', weight: 6, strike: (scene) => freeze('loader', scene, 0, LEASE_MS / 2) },
  { name: 'freeze a loader past its lease', weight: 1, strike: (scene) => freeze('loader', scene, LEASE_MS, LEASE_MS) },
  { name: 'freeze the orchestrator', weight: 2, strike: (scene) => freeze('orchestrator', scene, 0, 2 * LEASE_MS) },
  { name: 'kill a loader', weight: 2, strike: (scene) => withOne('loader', scene, (one) => one.killAndReplace()) },
  {
    name: 'kill the orchestrator',
    weight: 1,
    strike: (scene) => withOne('orchestrator', scene, (one) => one.killAndReplace()),
  },
  { name: 'restart a source', weight: 1, strike: ({ source, dice }) => restart(source, dice) },
  { name: 'restart a target', weight: 1, strike: ({ target, dice }) => restart(target, dice) },
  { name: 'drop the slots or purge the binary log', weight: 2, strike: losePosition },
  { name: 'promote a replica', weight: 1, strike: promote },
];

const turns = new WeakMap<object, LimitFunction>();

/** Faults overlap, except that one server or link takes one at a time. */
function inTurn<T>(victim: object, action: () => Promise<T>): Promise<T> {
  if (!turns.has(victim)) turns.set(victim, pLimit(1));
  return (turns.get(victim) as LimitFunction)(action);
}

function whileCut(link: TcpProxy, action: () => Promise<unknown>): Promise<unknown> {
  return inTurn(link, () => {
    link.goDown();
    return action().finally(() => link.restore());
  });
}

function cut(link: TcpProxy, ms: number): Promise<unknown> {
  return whileCut(link, () => sleep(ms));
}

function stallLink({ source, target, dice }: Scene): Promise<void> {
  const [{ link }, ms] = [dice.pick([source, target]), dice.below(2 * LONGEST_CUT_MS)];
  return inTurn(link, async () => {
    link.hold();
    await sleep(ms);
    link.restore();
  });
}

/** The target commits a batch, and the follower never hears of it. */
function loseCommitReply({ target: { link } }: Scene): Promise<void> {
  return inTurn(link, async () => {
    const before = link.withheld;
    link.withholdRepliesAfter(/\bCOMMIT\b(?! DROP)/);
    await waitFor('a commit', () => link.withheld > before, COMMIT_AIM_MS).catch(() => undefined);
    link.goDown();
    link.restore();
  });
}

async function withOne(role: string, { stage, dice }: Scene, action: (one: Replica) => Promise<void>): Promise<void> {
  const victim = dice.pick(stage.replicas.filter((replica) => replica.role === role));
  await inTurn(victim, () => action(victim));
}

function freeze(role: string, scene: Scene, leastMs: number, rangeMs: number): Promise<void> {
  const ms = leastMs + scene.dice.below(rangeMs);
  return withOne(role, scene, (one) => one.freezeUntil(() => sleep(ms)));
}

/** The link is cut for a shutdown, since PostgreSQL would wait for a frozen follower to confirm the end of its log. */
function restart({ server, link }: Site, dice: Dice): Promise<unknown> {
  const how = dice.oneIn(3) ? 'shutdown' : 'crash';
  return inTurn(server, async () => {
    const impatience = setTimeout(() => void cut(link, 0), 2 * LEASE_MS);
    await server.restart(how).finally(() => clearTimeout(impatience));
  });
}

/** The writers go on while the link is cut, so the changes that are taken from the log have reached no target. */
function losePosition({ source }: Scene): Promise<unknown> {
  const session = source.connect();
  const dropSlots = async (): Promise<boolean> => {
    const logical = `FROM pg_replication_slots WHERE slot_type = 'logical'`;
    await session.rows(`SELECT pg_terminate_backend(active_pid, 5000) ${logical}`);
    await session.rows(`SELECT pg_drop_replication_slot(slot_name) ${logical}`);
    return true;
  };
  const purgeLog = async (): Promise<boolean> => {
    await session.rows('FLUSH BINARY LOGS');
    const [[newest]] = await session.rows('SHOW BINARY LOG STATUS');
    // The replica must stay able to take over.
    await source.server.catchUp();
    await session.rows(`PURGE BINARY LOGS TO '${newest}'`);
    // A file is kept for as long as anyone reads it.
    return (await session.rows('SHOW BINARY LOGS')).length === 1;
  };
  return inTurn(source.server, () =>
    whileCut(source.link, async () => {
      await sleep(LONGEST_CUT_MS);
      await waitFor('the position to go', source.system === 'postgres' ? dropSlots : purgeLog, PATIENCE_MS);
      session.close();
    }),
  );
}

/** Every other promotion is of a replica that lacks the last commits, which the target may already have. */
function promote({ source: { server }, dice }: Scene): Promise<void> {
  const losesCommits = dice.oneIn(2);
  return inTurn(server, async () => {
    if (losesCommits) {
      await server.catchUp();
      server.cutOffReplica();
      await sleep(2 * LONGEST_CUT_MS);
    }
    await server.promote();
    await server.addReplica();
  });
}
