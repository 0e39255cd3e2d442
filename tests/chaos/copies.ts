import type { Run } from '#model';
import type { ServiceApi } from '../support/service-api.js';
import { type Installation, type System, SYSTEMS } from './installation.js';

export interface Copy {
  /** Of the mapping, and of its target table. */
  name: string;
  table: keyof typeof LOADS;
  from: System;
  to: System;
  /** Settings that make it more than a copy, and the source's rows that it should give. */
  transformed?: { settings: object; rows: string };
}

export interface Tally {
  rows: number;
  lost: number;
  /** Rows of the target beyond those of the source, and so outdated versions too. */
  doubled: number;
  /** How far the inserts and deletes that the runs reported are from the rows of the target. */
  miscounted: number;
}

const incremental = { column: 'tick' };
const LOADS = {
  events: { load: 'incremental_insert', incremental },
  accounts: { load: 'incremental_upsert', incremental, key: ['id'] },
  stock: { load: 'cdc' },
  bulk: { load: 'append' },
};

// So that a proxy can see a commit go by.
export const WITHOUT_TLS = { postgres: '', mysql: '?ssl-mode=DISABLED&allowPublicKeyRetrieval=true' };

// Faults come closer together than the default three tries can outlast.
export const RETRIES = 30;

/** Each incremental load, and cdc, is read from both systems and written into both. */
export const COPIES: Copy[] = [
  { name: 'events_of_postgres', table: 'events', from: 'postgres', to: 'postgres' },
  { name: 'events_of_mysql', table: 'events', from: 'mysql', to: 'mysql' },
  { name: 'accounts_of_postgres', table: 'accounts', from: 'postgres', to: 'mysql' },
  { name: 'accounts_of_mysql', table: 'accounts', from: 'mysql', to: 'postgres' },
  { name: 'stock_of_postgres', table: 'stock', from: 'postgres', to: 'mysql' },
  { name: 'stock_of_mysql', table: 'stock', from: 'mysql', to: 'postgres' },
  { name: 'bulk_of_postgres', table: 'bulk', from: 'postgres', to: 'postgres' },
];

const JOIN = {
  incremental: undefined,
  source: {
    from: [
      { alias: 'e', connection: 'postgres_source', table: 'events', incremental },
      { alias: 'o', connection: 'mysql_source', query: 'SELECT 1 AS one', condition: '1 = 1', extractors: 1 },
    ],
    transformOn: 'postgres_target',
  },
  columns: [{ name: 'id' }, { name: 'amount', expression: 'e.amount * o.one' }],
};

const TOTALS = {
  load: 'incremental_upsert',
  columns: [
    { name: 'id' },
    { name: 'amount', expression: 'target.amount + sum(amount)', aggregate: true, at: 'target' },
  ],
};

/** A join on an engine that is not its target, and totals that would show any row that is added twice. */
export const TRANSFORMATIONS: Copy[] = [
  {
    name: 'joined',
    table: 'events',
    from: 'postgres',
    to: 'mysql',
    transformed: { settings: JOIN, rows: 'id, amount FROM events' },
  },
  {
    name: 'totals',
    table: 'events',
    from: 'mysql',
    to: 'postgres',
    transformed: { settings: TOTALS, rows: 'id, sum(amount) FROM events GROUP BY id' },
  },
];

export async function defineCopies(api: ServiceApi, installation: Installation, copies: Copy[]): Promise<void> {
  for (const side of ['source', 'target'] as const) {
    for (const type of SYSTEMS) {
      const url = installation[side][type].proxy.url + WITHOUT_TLS[type];
      await api.ok('PUT', `/connections/${type}_${side}`, { type, url });
    }
  }
  for (const { name, table, from, to, transformed } of copies) {
    await api.ok('PUT', `/mappings/${name}`, {
      source: { connection: `${from}_source`, table },
      target: { connection: `${to}_target`, table: name },
      ...LOADS[table],
      extractors: 2,
      split: { column: 'id' },
      options: { retries: RETRIES },
      ...transformed?.settings,
    });
  }
}

/** Compares the tables row by row, without any of Millrace's code. */
export async function tally(
  { name, table, from, to, transformed }: Copy,
  tables: Installation,
  runs: Run[],
): Promise<Tally> {
  const own = runs.filter(({ mapping }) => mapping === name);
  const once = await tables.source[from].rows(`SELECT ${transformed?.rows ?? `id, amount FROM ${table}`}`);
  const source = LOADS[table].load === 'append' ? own.flatMap(() => once) : once;
  const live = LOADS[table].load === 'cdc' ? "si_change_type_cd <> 'D'" : 'true';
  const target = await tables.target[to].rows(`SELECT id, amount FROM ${name} WHERE ${live}`);
  const inserted = sum(own.map(({ rows }) => rows.inserted - rows.deleted));
  return { ...tallyRows(source, target), miscounted: inserted - target.length };
}

export function tallyRows(source: unknown[], target: unknown[]): Omit<Tally, 'miscounted'> {
  const surplus = new Map<string, number>();
  for (const row of target.map(String)) surplus.set(row, (surplus.get(row) ?? 0) + 1);
  for (const row of source.map(String)) surplus.set(row, (surplus.get(row) ?? 0) - 1);
  return {
    rows: source.length,
    lost: sum([...surplus.values()].map((count) => Math.max(-count, 0))),
    doubled: sum([...surplus.values()].map((count) => Math.max(count, 0))),
  };
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
