import { expect } from 'vitest';
import { bankTables, violationsIn } from '../support/bank.js';
import type { ServiceApi } from '../support/service-api.js';
import { RETRIES, type Tally, tallyRows } from './copies.js';
import type { Database, Installation, System } from './installation.js';

/** A wildcard over the tables of `bank.ts`, into tables that have the same foreign keys. */
export interface RelatedCopy {
  /** Of the mapping. Its target tables begin with it. */
  name: string;
  from: System;
  to: System;
  load: 'cdc' | 'full_refresh';
}

export const SOURCE_PREFIX = 'bank_';

const COLUMNS = { accounts: 'id, balance', transfers: 'id, amount', postings: 'id, transfer, account, amount' };

/** The first two are enough to meet a shared snapshot, one session's snapshot, and both kinds of load. */
export const RELATED_COPIES: RelatedCopy[] = [
  { name: 'changes_of_postgres', from: 'postgres', to: 'mysql', load: 'cdc' },
  { name: 'refresh_of_mysql', from: 'mysql', to: 'postgres', load: 'full_refresh' },
  { name: 'changes_of_mysql', from: 'mysql', to: 'postgres', load: 'cdc' },
  { name: 'refresh_of_postgres', from: 'postgres', to: 'mysql', load: 'full_refresh' },
];

const prefixOf = ({ name }: RelatedCopy): string => `${name}_${SOURCE_PREFIX}`;

export async function defineRelatedCopy(api: ServiceApi, { target }: Installation, copy: RelatedCopy): Promise<void> {
  const { name, from, to, load } = copy;
  await target[to].rows(bankTables(prefixOf(copy)));
  await api.ok('PUT', `/mappings/${name}`, {
    source: { connection: `${from}_source`, table: `${SOURCE_PREFIX}*` },
    target: { connection: `${to}_target`, table: `${name}_{table}` },
    load,
    options: { retries: RETRIES, ...(load === 'cdc' && { onDelete: 'delete' }) },
  });
}

/** For between two runs of the copy. */
export async function expectOneInstant(copy: RelatedCopy, { target }: Installation): Promise<void> {
  expect.soft(await violationsIn(target[copy.to].rows, prefixOf(copy)), copy.name).toBe(0);
}

export async function tallyRelated(copy: RelatedCopy, { source, target }: Installation): Promise<Tally> {
  const original = await bankRows(source[copy.from].rows, SOURCE_PREFIX);
  return { ...tallyRows(original, await bankRows(target[copy.to].rows, prefixOf(copy))), miscounted: 0 };
}

export async function bankRows(rows: Database['rows'], prefix: string): Promise<unknown[]> {
  const tables: unknown[][] = [];
  for (const [table, columns] of Object.entries(COLUMNS)) {
    tables.push(await rows(`SELECT '${table}', ${columns} FROM ${prefix}${table}`));
  }
  return tables.flat();
}
