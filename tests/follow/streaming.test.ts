import { describe, expect, onTestFinished, test } from 'vitest';
import { waitFor } from '#testing';
import { bankTables, openAccounts, violationsIn, writeTransfers } from '../support/bank.js';
import { Follower } from '../support/follower.js';
import { Route } from '../support/route.js';

const BANK = ['id, balance FROM accounts', 'id, amount FROM transfers', 'id, amount FROM postings'].map(
  (query) => `SELECT ${query} ORDER BY id`,
);

describe.each([
  { from: 'postgres', to: 'postgres', maxConnections: undefined },
  { from: 'postgres', to: 'mysql', maxConnections: 1 },
  { from: 'mysql', to: 'postgres', maxConnections: undefined },
])('from $from to $to, with maxConnections $maxConnections', ({ from, to, maxConnections }) => {
  test('each batch leaves a state that the source had, and a run goes on from the last', async () => {
    const route = await Route.between(from, to);
    await route.source.sql(`${bankTables()}; ${openAccounts()}`);
    if (maxConnections)
      for (const { connection } of [route.source, route.target]) Object.assign(connection, { maxConnections });
    await route.target.sql(bankTables());
    const writer = writeTransfers(route.source.sql);
    onTestFinished(() => writer.stop());
    const follower = await Follower.start(route);
    await waitFor('the first load', () => follower.runs.length === 3);
    const violations = new Set();
    await waitFor('several batches', async () => {
      violations.add(await violationsIn(route.target.sql));
      return follower.status?.batches >= 5;
    });
    expect(violations).toEqual(new Set([0]));
    await writer.stop();
    await follower.stop();
    await follower.waitForEqual(...BANK);
    expect(follower.errors).toEqual([]);
    expect(await route.target.sql('SELECT count(*) FROM _millrace_work')).toEqual([['0']]);
    // Another test's statement in a shared binary log can give every table a run.
    if (from === 'mysql') return;
    expect(follower.runs.map(({ status }) => status)).toEqual(['succeeded', 'succeeded', 'succeeded']);
    expect(await route.target.sql('SELECT count(*) FROM _millrace_ledger')).toEqual([['3']]);
    const runs = Object.values(await route.attemptAll({ load: 'cdc', options: { onDelete: 'delete' } }));
    expect(runs.map(({ error, warnings, rows }) => [error, warnings, rows.read])).toEqual(Array(3).fill([null, [], 0]));
  });
});
