import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { type ErrorInfo, itemAt, listsBy } from '#model';
import { waitFor } from '#testing';
import { violationsIn } from '../../support/bank.js';
import { Dice } from '../../support/dice.js';
import { tallyRows } from '../copies.js';
import { type System, SYSTEMS } from '../installation.js';
import { bankRows, SOURCE_PREFIX } from '../related-tables.js';
import type { ChaosOptions } from '../run-chaos.js';
import { PATIENCE_MS } from '../traffic.js';
import { BankWriters } from './bank-writers.js';
import { FOLLOW_FAULTS, type FollowFault } from './follow-faults.js';
import type { LastingSession } from './lasting-session.js';
import { FOLLOWED_COPIES, type FollowedCopy, prefixOf, setStage, type Stage } from './stage.js';
import { TargetReader } from './target-reader.js';

type Options = Pick<ChaosOptions, 'seed' | 'faults' | 'say'>;

/** Each source has its own sequence of faults, and the sequences run at the same time. */
interface Lane {
  system: System;
  writers: BankWriters;
  readers: TargetReader[];
}

interface DealtFault {
  index: number;
  fault: FollowFault;
  lane: Lane;
}

const FAULTS_BETWEEN_COMPARISONS = 50;
/** Faults overlap, but not so thickly that they only ever meet followers which are backing off. */
const FAULTS_WITHOUT_PROGRESS = 4;
const LONGEST_PAUSE_MS = 500;
const COMPARISON_PAUSE_MS = 250;

/** Fails unless the followed copies keep their invariant throughout, and become equal to their sources by themselves. */
export async function runFollowChaos(options: Options): Promise<void> {
  const { seed, say } = options;
  const stage = await setStage();
  const lanes = SYSTEMS.map((system) => ({
    system,
    writers: new BankWriters(stage.source[system], new Dice(seed, system)),
    readers: FOLLOWED_COPIES.filter(({ from }) => from === system).map((copy) => new TargetReader(copy, stage)),
  }));
  const readers = lanes.flatMap((lane) => lane.readers);
  const stop = new AbortController();
  const pauseWriters = (): Promise<unknown> => Promise.all(lanes.map(({ writers }) => writers.pause()));
  const reading = readers.map((reader) => reader.readUntil(stop.signal));
  onTestFinished(async () => {
    stop.abort();
    await Promise.all([pauseWriters(), ...reading]);
  });

  await Promise.all(lanes.map(({ writers }) => writers.addLastingTransfers()));
  const dealt = dealFaults(lanes, options);
  const startedAt = Date.now();
  for (let from = 0; from < dealt.length; from += FAULTS_BETWEEN_COMPARISONS) {
    const round = dealt.slice(from, from + FAULTS_BETWEEN_COMPARISONS);
    for (const { writers } of lanes) writers.start();
    await Promise.all(
      lanes.map((lane) =>
        inflict(
          round.filter((one) => one.lane === lane),
          stage,
          options,
        ),
      ),
    );
    await pauseWriters();
    const rows = await waitUntilEqual(stage);
    expect(readers.flatMap(({ violations }) => violations.slice(0, 10))).toEqual([]);
    expect(stage.replicas.flatMap(({ crashes }) => crashes)).toEqual([]);
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    say(
      `After ${from + round.length} faults and ${seconds} s, the targets have just the ${rows} rows of their sources`,
    );
  }

  for (const { system, writers } of lanes) say(`${system}: ${writers.committed} transfers were committed`);
  for (const { copy, checks } of readers) say(`${copy.name}: the invariant held in all of ${checks} readings`);
  for (const { checks } of readers) expect(checks).toBeGreaterThan(0);
  await expectCleanEnd(stage, options);
}

/** Each lane begins with one fault of every kind, so that a short run has them all. */
function dealFaults(lanes: Lane[], { seed, faults }: Options): DealtFault[] {
  const weighted = FOLLOW_FAULTS.flatMap((fault) => Array<FollowFault>(fault.weight).fill(fault));
  const decks = lanes.map(({ system }) => {
    const dice = new Dice(seed, `order of ${system}`);
    // It is shuffled first, so that a shorter run has the same faults as the beginning of a longer one.
    const everyKind = dice.shuffle(FOLLOW_FAULTS);
    const rounds = Array.from({ length: Math.ceil(faults / weighted.length) }, () => dice.shuffle(weighted));
    return [everyKind, ...rounds].flat();
  });
  return Array.from({ length: faults }, (_, index) => ({
    index,
    lane: itemAt(lanes, index % lanes.length),
    fault: itemAt(itemAt(decks, index % lanes.length), Math.floor(index / lanes.length)),
  }));
}

async function inflict(faults: DealtFault[], stage: Stage, { seed, say }: Options): Promise<void> {
  const strikes: Promise<unknown>[] = [];
  /** For each fault so far, the latest transfer at its beginning. */
  const transfers: number[] = [];
  for (const { index, fault, lane } of faults) {
    const dice = new Dice(seed, `fault ${index}`);
    const { copy } = dice.pick(lane.readers);
    const wanted = transfers.at(-FAULTS_WITHOUT_PROGRESS) ?? 0;
    await Promise.all(strikes.slice(0, -FAULTS_WITHOUT_PROGRESS));
    const hasArrived = (): boolean => lane.readers.every(({ newest }) => newest > wanted);
    await explained(waitFor(`a transfer from ${lane.system} to arrive`, hasArrived, PATIENCE_MS), stage);
    await sleep(dice.below(LONGEST_PAUSE_MS));
    transfers.push(lane.writers.latest);
    say(`${new Date().toISOString()} ${index + 1}: ${fault.name} (${copy.name})`);
    const strike = fault.strike({ stage, source: stage.source[copy.from], target: stage.target[copy.to], dice });
    // Its failure is thrown where it is awaited.
    strike.catch(() => undefined);
    strikes.push(strike);
  }
  await Promise.all(strikes);
}

/** Compares the tables row by row, without any of Millrace's code. Returns the number of rows in all targets. */
async function waitUntilEqual(stage: Stage): Promise<number> {
  let total = 0;
  for (const copy of FOLLOWED_COPIES) {
    const [source, target] = [stage.source[copy.from].connect(), stage.target[copy.to].connect()];
    expect(await violationsIn(source.rows, SOURCE_PREFIX), `the source of ${copy.name}`).toBe(0);
    const compare = async (): Promise<number> => {
      const tally = tallyRows(await bankRows(source.rows, SOURCE_PREFIX), await bankRows(target.rows, prefixOf(copy)));
      if (tally.lost + tally.doubled === 0) return tally.rows;
      await sleep(COMPARISON_PAUSE_MS);
      throw new Error(`${tally.lost} rows are lost, and ${tally.doubled} are doubled or outdated`);
    };
    total += await explained(waitFor(`${copy.name} to equal its source`, compare, PATIENCE_MS), stage);
    for (const session of [source, target]) session.close();
  }
  return total;
}

/** Adds what the followers say of themselves, and how each target stands, to the error of a wait. */
function explained<T>(waiting: Promise<T>, stage: Stage): Promise<T> {
  return waiting.catch(async (cause: unknown) => {
    const statuses = await stage.cluster.metadata.rows('SELECT worker, status FROM _millrace_service_follows');
    const targets = await Promise.all(FOLLOWED_COPIES.map((copy) => describeTarget(copy, stage).catch(String)));
    throw new Error(`The followers are stuck:\n${[...statuses, ...targets].join('\n')}`, { cause });
  });
}

async function describeTarget(copy: FollowedCopy, stage: Stage): Promise<string> {
  const [source, target] = [stage.source[copy.from].connect(), stage.target[copy.to].connect()];
  const idsIn = async ({ once }: LastingSession, table: string): Promise<number[]> =>
    (await once(`SELECT id FROM ${table} ORDER BY id`)).map(Number);
  const loaded = await idsIn(target, `${prefixOf(copy)}transfers`);
  const newest = loaded.at(-1) ?? -Infinity;
  const gaps = (await idsIn(source, `${SOURCE_PREFIX}transfers`)).filter((id) => id < newest && !loaded.includes(id));
  const states = await target.once(
    `SELECT mapping, version, watermark FROM _millrace_state WHERE mapping LIKE '${copy.name}.%'`,
  );
  return (
    `${copy.name} has ${await violationsIn(target.once, prefixOf(copy))} violations and ${loaded.length} transfers up to ${newest}. ` +
    `It lacks ${gaps.length} below that (${gaps.slice(0, 20).join(', ')}). Its states are ${states.join('; ')}`
  );
}

async function expectCleanEnd({ replicas, cluster, source }: Stage, { say }: Options): Promise<void> {
  const { api } = itemAt(replicas, 0).process;
  const states = async (): Promise<string[]> => (await api.ok('GET', '/follows')).items.map(({ state }) => state);
  const patiently = { interval: 250, timeout: PATIENCE_MS };
  await expect.poll(states, patiently).toEqual(FOLLOWED_COPIES.map(() => 'following'));
  const [[runs]] = await cluster.metadata.rows('SELECT count(*) FROM _millrace_service_runs WHERE parent_id IS NULL');
  const logged = (message: string) => cluster.processes.flatMap((role) => role.logged(message));
  say(`Followers were started ${logged('follower started').length} times, and the history has ${runs} runs`);
  const errors = [...logged('trying again'), ...logged('run failed')].map(
    ({ error, cause }) => (error ?? cause) as ErrorInfo,
  );
  for (const [code, same] of listsBy(errors, (error) => error.code)) {
    say(`They got over ${same.length} errors of the code ${code}, such as: ${itemAt(same, 0).message}`);
  }

  for (const { name } of FOLLOWED_COPIES) await api.ok('DELETE', `/mappings/${name}`);
  const leftovers = async (): Promise<unknown[]> => [
    ...(await source.postgres.connect().once(`SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'logical'`)),
    ...(await cluster.bucket.keys()),
  ];
  await expect.poll(leftovers, { ...patiently, timeout: 60_000 }).toEqual([]);
  say('Deleting the mappings left no slot, and nothing in staging');
}
