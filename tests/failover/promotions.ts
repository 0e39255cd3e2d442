import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import type { Run } from '#model';
import { waitFor } from '#testing';
import { bankTables, openAccounts, violationsIn, writeTransfers } from '../support/bank.js';
import { REALLY_DELETING } from '../support/cdc.js';
import { Follower } from '../support/follower.js';
import { type ReplicatedKind, ReplicatedServer } from '../support/servers/replicated-server.js';
import { type ReplicatedRoute, routeFrom, waitForSlotCopies } from './replicated-route.js';

const TABLES = `${bankTables()}; ${openAccounts()};
  CREATE TABLE notes (id int PRIMARY KEY, v int); INSERT INTO notes VALUES (1, 0), (2, 0), (3, 0)`;
const NOTES = 'SELECT id, v FROM notes ORDER BY id';
const CONTENTS = ['id, balance FROM accounts', 'id, amount FROM transfers', 'id, amount FROM postings'].map(
  (query) => `SELECT ${query} ORDER BY id`,
);
const TABLE_COUNT = 4;

/** Keeps the target current, in one of the two ways that a user has. */
interface Loader {
  /** The runs that have ended so far. */
  runs: Run[];
  /** Resolves once the target has all that the source has committed so far. */
  catchUp(): Promise<void>;
}

function repeatedRuns(route: ReplicatedRoute): Loader {
  const runs: Run[] = [];
  return { runs, catchUp: async () => void runs.push(...Object.values(await route.attemptAll(REALLY_DELETING))) };
}

async function following(route: ReplicatedRoute): Promise<Loader> {
  const follower = await Follower.start(route);
  await waitFor('the first load', () => follower.runs.length === TABLE_COUNT);
  return {
    runs: follower.runs,
    async catchUp() {
      await route.source.sql('UPDATE notes SET v = v + 1 WHERE id = 3');
      await follower.waitForEqual(NOTES);
      // A run is reported a moment after its commit.
      const earlier = follower.status;
      await waitFor('the runs to end', () => follower.status !== earlier && follower.status?.loading.length === 0);
    },
  };
}

/**
 * Takes a source through a crash, a promotion that loses nothing, and one that loses transactions which the target
 * has, while a writer keeps an invariant across tables.
 */
export async function survivePromotions(kind: ReplicatedKind, way: 'runs' | 'following'): Promise<void> {
  const server = await ReplicatedServer.start(kind);
  const route = await routeFrom(server, TABLES);
  const { source, target } = route;
  // A transfer fails while the server is away. None is undone, since the writer cannot know which were lost.
  const writer = writeTransfers((sql) => source.sql(sql).catch(() => []), { undoes: false, pauseMs: 50 });
  onTestFinished(() => writer.stop());
  const loader = way === 'runs' ? repeatedRuns(route) : await following(route);
  const keepsSlots = ['postgres17', 'postgres18'].includes(kind);

  /** Catches up, and returns the tables that had to be compared or read whole since the last call. */
  const catchUp = async (): Promise<string[]> => {
    await loader.catchUp();
    expect(await violationsIn(target.sql)).toBe(0);
    expect(await target.sql(NOTES)).toEqual(await source.sql(NOTES));
    const runs = loader.runs.splice(0);
    // A follower repeats a run that the fault has cut short.
    if (way === 'runs') expect(runs.flatMap(({ error }) => error ?? [])).toEqual([]);
    return [...new Set(runs.flatMap(({ mapping, warnings }) => (warnings.length > 0 ? mapping : [])))].sort();
  };
  const prepareReplica = async (): Promise<void> => {
    await server.addReplica();
    // A follower moves its slot only every ten seconds.
    if (keepsSlots) await waitForSlotCopies(server, () => (way === 'runs' ? loader.catchUp() : sleep(500)));
  };

  await catchUp();
  await server.restart('crash');
  expect(await catchUp(), 'after a crash').toEqual([]);

  await prepareReplica();
  await source.sql('UPDATE notes SET v = 1 WHERE id = 1');
  await server.promote();
  await source.sql('INSERT INTO notes VALUES (4, 0)');
  expect(await catchUp(), 'after a promotion').toHaveLength(kind === 'postgres13' ? TABLE_COUNT : 0);

  await prepareReplica();
  await server.catchUp();
  server.cutOffReplica();
  await source.sql(
    'UPDATE notes SET v = 9 WHERE id = 1; DELETE FROM notes WHERE id = 2; INSERT INTO notes VALUES (5, 9)',
  );
  expect(await catchUp(), 'before a promotion').toEqual([]);
  await server.promote();
  // The new log soon passes the position that the target has.
  await source.sql('UPDATE notes SET v = v + 1 WHERE id = 4;'.repeat(300));
  expect(await catchUp(), 'after a promotion that lost transactions').toContain('m.notes');
  expect((await target.sql(NOTES)).slice(0, 2).join(' ')).toBe('1,1 2,0');

  await writer.stop();
  expect(await catchUp(), 'once it is mended').toEqual([]);
  for (const query of CONTENTS) expect(await target.sql(query)).toEqual(await source.sql(query));
}
