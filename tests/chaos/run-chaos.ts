import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { itemAt } from '#model';
import { waitFor } from '#testing';
import { bankTables, openAccounts, writeTransfers } from '../support/bank.js';
import { Dice } from '../support/dice.js';
import { type Copy, defineCopies, tally } from './copies.js';
import { type Fault, FAULTS, FAULTS_IN_A_ROUND } from './faults.js';
import { install, type Installation, SYSTEMS } from './installation.js';
import {
  defineRelatedCopy,
  expectOneInstant,
  type RelatedCopy,
  SOURCE_PREFIX,
  tallyRelated,
} from './related-tables.js';
import { PATIENCE_MS, Traffic } from './traffic.js';
import { createTables, writeUntil } from './writers.js';

export interface ChaosOptions {
  /** Fixes the order of the faults and their lengths. Where in a run each one lands is up to the machine. */
  seed: number;
  faults: number;
  copies: Copy[];
  related: RelatedCopy[];
  say: (line: string) => void;
}

const LONGEST_PAUSE_MS = 600;
const FAULTS_WITHOUT_PROGRESS = 4;

/** Fails unless every row arrives once, every run succeeds, and nothing is left behind. */
export async function runChaos(options: ChaosOptions): Promise<void> {
  const installation = await install();
  const { replicas, source } = installation;
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const orchestrators = replicas.filter(({ role }) => role === 'orchestrator');
  const traffic = new Traffic(orchestrators, new Dice(options.seed, 'traffic'));
  await Promise.all(SYSTEMS.map((system) => createTables(system, source[system])));
  const { api } = itemAt(orchestrators, 0).process;
  await defineCopies(api, installation, options.copies);
  for (const system of SYSTEMS)
    await source[system].rows(`${bankTables(SOURCE_PREFIX)}; ${openAccounts(SOURCE_PREFIX)}`);
  for (const copy of options.related) await defineRelatedCopy(api, installation, copy);
  const banks = SYSTEMS.map((system) => writeTransfers(source[system].rows, { prefix: SOURCE_PREFIX, pauseMs: 200 }));
  onTestFinished(async () => void (await Promise.all(banks.map((bank) => bank.stop()))));

  await Promise.all([
    ...SYSTEMS.map((system) => writeUntil(stop.signal, system, source[system], new Dice(options.seed, system))),
    ...options.copies.map(({ name }) => traffic.runUntil(stop.signal, name)),
    ...options.related.map(async (copy) => {
      while (!stop.signal.aborted) await traffic.run(copy.name).then(() => expectOneInstant(copy, installation));
    }),
    inflict(installation, traffic, options).finally(() => stop.abort()),
  ]);
  await Promise.all(banks.map((bank) => bank.stop()));
  await Promise.all([...options.copies, ...options.related].map(({ name }) => traffic.run(name)));

  await judge(installation, traffic, options);
}

async function inflict(installation: Installation, traffic: Traffic, options: ChaosOptions): Promise<void> {
  const { seed, say } = options;
  const healing: Promise<void>[] = [];
  const endedAt: number[] = [];
  let metWork = 0;
  for (const [index, fault] of dealFaults(options).entries()) {
    // Faults overlap, but not so thickly that they only ever meet runs which are backing off.
    const endedBefore = endedAt.at(-FAULTS_WITHOUT_PROGRESS) ?? 0;
    await waitFor('any run to end', () => traffic.ended.length > endedBefore, PATIENCE_MS);
    endedAt.push(traffic.ended.length);
    const dice = new Dice(seed, `fault ${index}`);
    await sleep(dice.below(LONGEST_PAUSE_MS));
    const blow = await fault.strike({ installation, traffic, dice, patient: index >= FAULTS_IN_A_ROUND });
    // Its failure is thrown where it is awaited.
    blow.healed.catch(() => undefined);
    healing.push(blow.healed);
    if (blow.metWork) metWork++;
    say(`${index + 1}: ${fault.name}${blow.metWork ? '' : ' (idle)'}; ${traffic.ended.length} runs have ended`);
  }
  await Promise.all(healing);
  say(`${metWork} of ${options.faults} faults met work`);
}

function dealFaults({ seed, faults }: ChaosOptions): Fault[] {
  const dice = new Dice(seed, 'order');
  const rounds = Array.from({ length: Math.ceil(faults / FAULTS_IN_A_ROUND) }, () => dice.shuffle(FAULTS));
  return rounds.flat().slice(0, faults);
}

async function judge(
  installation: Installation,
  { ended }: Traffic,
  { say, copies, related }: ChaosOptions,
): Promise<void> {
  const { cluster, replicas } = installation;
  for (const copy of [...copies, ...related]) {
    const { rows, ...wrong } = await ('table' in copy
      ? tally(copy, installation, ended)
      : tallyRelated(copy, installation));
    say(`${copy.name}: ${rows} rows, ${wrong.lost} lost, ${wrong.doubled} doubled`);
    expect.soft(wrong, copy.name).toEqual({ lost: 0, doubled: 0, miscounted: 0 });
    expect.soft(rows, copy.name).toBeGreaterThan(0);
  }

  const statuses = await cluster.metadata.rows(
    'SELECT status, count(*) FROM _millrace_service_runs WHERE parent_id IS NULL GROUP BY status',
  );
  const logged = (message: string): number => cluster.processes.flatMap((role) => role.logged(message)).length;
  say(`runs: ${statuses.map(([status, count]) => `${count} ${status}`).join(', ')}`);
  say(`${logged('run taken over')} were taken over, and ${logged('trying again')} steps or plans were repeated`);
  expect.soft(ended.filter(({ error }) => error)).toEqual([]);
  expect.soft(statuses).toEqual([['succeeded', String(ended.length)]]);
  expect.soft(replicas.flatMap(({ crashes }) => crashes)).toEqual([]);

  await expect.poll(() => leftovers(installation), { interval: 250, timeout: 60_000 }).toEqual([]);
  say('nothing is left in staging, and no work table');
}

async function leftovers({ cluster, target }: Installation): Promise<string[]> {
  const tables = [
    ...(await target.postgres.rows('SELECT tablename FROM pg_tables')),
    ...(await target.mysql.rows('SHOW TABLES')),
  ];
  return [...(await cluster.bucket.keys()), ...tables.map(String).filter((name) => name.startsWith('_millrace_w_'))];
}
