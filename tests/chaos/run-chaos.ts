import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { itemAt } from '#model';
import { waitFor } from '#testing';
import { bankTables, openAccounts, writeTransfers } from '../support/bank.js';
import { Dice } from '../support/dice.js';
import { type Copy, defineCopies, type Tally, tally } from './copies.js';
import type { DocumentCopies } from './documents.js';
import { type Fault, FAULTS, FAULTS_IN_A_ROUND } from './faults.js';
import { install, type Installation, SYSTEMS } from './installation.js';
import {
  defineRelatedCopy,
  expectOneInstant,
  type RelatedCopy,
  SOURCE_PREFIX,
  tallyRelated,
} from './related-tables.js';
import { defineSmallTables, SMALL_TABLES, tallySmallTables, writeSmallTablesUntil } from './small-tables.js';
import { PATIENCE_MS, Traffic } from './traffic.js';
import { createTables, writeUntil } from './writers.js';

export interface ChaosOptions {
  /** Fixes the order of the faults and their lengths. Where in a run each one lands is up to the machine. */
  seed: number;
  faults: number;
  copies: Copy[];
  related: RelatedCopy[];
  documents?: DocumentCopies;
  smallTables?: boolean;
  say: (line: string) => void;
}

const LONGEST_PAUSE_MS = 600;
const FAULTS_WITHOUT_PROGRESS = 4;

/** Fails unless every row arrives once, every run succeeds, and nothing is left behind. */
export async function runChaos(options: ChaosOptions): Promise<void> {
  const { documents, smallTables } = options;
  const installation = { ...(await install()), documents: documents?.proxy };
  const names = [...options.copies.map(({ name }) => name), ...(documents?.names ?? [])];
  if (smallTables) names.push(SMALL_TABLES);
  const { replicas, source } = installation;
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const orchestrators = replicas.filter(({ role }) => role === 'orchestrator');
  const traffic = new Traffic(orchestrators, new Dice(options.seed, 'traffic'));
  await Promise.all(SYSTEMS.map((system) => createTables(system, source[system])));
  const { api } = itemAt(orchestrators, 0).process;
  await defineCopies(api, installation, options.copies);
  await documents?.define(api);
  if (smallTables) await defineSmallTables(api, installation);
  for (const system of SYSTEMS)
    await source[system].rows(`${bankTables(SOURCE_PREFIX)}; ${openAccounts(SOURCE_PREFIX)}`);
  for (const copy of options.related) await defineRelatedCopy(api, installation, copy);
  const banks = SYSTEMS.map((system) => writeTransfers(source[system].rows, { prefix: SOURCE_PREFIX, pauseMs: 200 }));
  onTestFinished(async () => void (await Promise.all(banks.map((bank) => bank.stop()))));

  await Promise.all([
    ...SYSTEMS.map((system) => writeUntil(stop.signal, system, source[system], new Dice(options.seed, system))),
    documents?.writeUntil(stop.signal, new Dice(options.seed, 'mongodb')),
    smallTables && writeSmallTablesUntil(stop.signal, installation),
    ...names.map((name) => traffic.runUntil(stop.signal, name)),
    ...options.related.map(async (copy) => {
      while (!stop.signal.aborted) await traffic.run(copy.name).then(() => expectOneInstant(copy, installation));
    }),
    inflict(installation, traffic, options).finally(() => stop.abort()),
  ]);
  await Promise.all(banks.map((bank) => bank.stop()));
  await Promise.all([...names, ...options.related.map(({ name }) => name)].map((name) => traffic.run(name)));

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
  { say, copies, related, documents, smallTables }: ChaosOptions,
): Promise<void> {
  const { cluster, replicas } = installation;
  const expectRight = (name: string, { rows, ...wrong }: Tally): void => {
    say(`${name}: ${rows} rows, ${wrong.lost} lost, ${wrong.doubled} doubled`);
    expect.soft(wrong, name).toEqual({ lost: 0, doubled: 0, miscounted: 0 });
    expect.soft(rows, name).toBeGreaterThan(0);
  };
  for (const copy of copies) expectRight(copy.name, await tally(copy, installation, ended));
  for (const copy of related) expectRight(copy.name, await tallyRelated(copy, installation));
  for (const name of documents?.names ?? []) expectRight(name, await documents.tally(name, installation));
  if (smallTables) expectRight(SMALL_TABLES, await tallySmallTables(installation));

  const statuses = await cluster.metadata.rows(
    'SELECT status, count(*) FROM _millrace_service_runs WHERE parent_id IS NULL GROUP BY status',
  );
  const logged = (message: string): number => cluster.processes.flatMap((role) => role.logged(message)).length;
  say(`runs: ${statuses.map(([status, count]) => `${count} ${status}`).join(', ')}`);
  say(`${logged('run taken over')} were taken over, and ${logged('trying again')} steps or plans were repeated`);
  const bundles = cluster.processes.flatMap((role) => role.logged('job succeeded')).filter(({ jobs }) => jobs);
  if (smallTables) expect.soft(bundles.length, 'bundles').toBeGreaterThan(0);
  expect.soft(ended.filter(({ error }) => error)).toEqual([]);
  expect.soft(statuses).toEqual([['succeeded', String(ended.length)]]);
  expect.soft(replicas.flatMap(({ crashes }) => crashes)).toEqual([]);

  await expect.poll(() => leftovers(installation, documents), { interval: 250, timeout: 60_000 }).toEqual([]);
  say('nothing is left in staging, and no work table');
}

async function leftovers({ cluster, target }: Installation, documents?: DocumentCopies): Promise<string[]> {
  const tables = [
    ...(await target.postgres.rows('SELECT tablename FROM pg_tables')),
    ...(await target.mysql.rows('SHOW TABLES')),
    ...((await documents?.collectionNames()) ?? []),
  ];
  return [...(await cluster.bucket.keys()), ...tables.map(String).filter((name) => name.startsWith('_millrace_w_'))];
}
