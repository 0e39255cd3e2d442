import { setTimeout as sleep } from 'node:timers/promises';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import type { Dice } from '../support/dice.js';
import type { Database, System } from './installation.js';

interface Session {
  query(sql: string): Promise<unknown>;
  end(): Promise<void>;
}

const WRITERS = 3;
const LONGEST_TRANSACTION_MS = 400;
const STOCK_CHANGES = [
  'UPDATE stock SET amount = amount + 1',
  'UPDATE stock SET id = id + 300000000',
  'DELETE FROM stock',
];

/**
 * `events` has no key, and rows that are equal in every column. `accounts` is updated. `stock` also loses rows and
 * changes keys. `bulk` fills several chunks.
 */
const DIALECTS = {
  postgres: {
    tables: `CREATE SEQUENCE ticks;
      CREATE TABLE events (tick bigint NOT NULL, id int NOT NULL, amount int);
      CREATE TABLE accounts (tick bigint NOT NULL, id int PRIMARY KEY, amount int);
      CREATE TABLE stock (id int PRIMARY KEY, amount int);
      CREATE TABLE bulk AS SELECT id, id % 7 AS amount, repeat('x', 20000) AS filler FROM generate_series(1, 1000) id`,
    tick: "(SELECT nextval('ticks'))",
    async connect(url: string): Promise<Session> {
      const client = new pg.Client(url).on('error', () => undefined);
      await client.connect();
      return client;
    },
  },
  mysql: {
    tables: `CREATE TABLE events (tick datetime(6) NOT NULL, id int NOT NULL, amount int);
      CREATE TABLE accounts (tick datetime(6) NOT NULL, id int PRIMARY KEY, amount int);
      CREATE TABLE stock (id int PRIMARY KEY, amount int)`,
    tick: 'utc_timestamp(6)',
    async connect(uri: string): Promise<Session> {
      const session = (await createConnection({ uri, allowPublicKeyRetrieval: true })).on('error', () => undefined);
      // Or the change of a row that is gone would lock the gap in which another writer inserts.
      await session.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
      return session;
    },
  },
};

export async function createTables(system: System, database: Database): Promise<void> {
  await database.rows(DIALECTS[system].tables);
}

/** Overlapping transactions, which so commit out of the order of their cursors. Some roll back. */
export async function writeUntil(stop: AbortSignal, system: System, { url }: Database, dice: Dice): Promise<void> {
  const { tick } = DIALECTS[system];
  async function write(writer: number): Promise<void> {
    const session = await DIALECTS[system].connect(url);
    // Each has ids of its own, so that none waits for another.
    const idOf = (turn: number): number => turn * WRITERS + writer;
    for (let turn = 1; !stop.aborted; turn++) {
      const row = `${idOf(turn)} AS id, ${dice.below(1000)} AS amount`;
      const copies = Array<string>(1 + dice.below(3)).fill('SELECT 1');
      await session.query('BEGIN');
      await session.query(`INSERT INTO events SELECT ${tick}, ${row} FROM (${copies.join(' UNION ALL ')}) AS copies`);
      await session.query(`INSERT INTO accounts SELECT ${tick}, ${row}`);
      // A recent one, so that most are left alone from then on, and a lost update stays lost.
      const earlier = idOf(turn - dice.below(50));
      await session.query(`UPDATE accounts SET tick = ${tick}, amount = amount + 1 WHERE id = ${earlier}`);
      await session.query(`INSERT INTO stock SELECT ${row}`);
      await session.query(`${dice.pick(STOCK_CHANGES)} WHERE id = ${earlier}`);
      await sleep(dice.below(LONGEST_TRANSACTION_MS));
      await session.query(dice.oneIn(10) ? 'ROLLBACK' : 'COMMIT');
    }
    await session.end();
  }
  await Promise.all(Array.from({ length: WRITERS }, (_, writer) => write(writer)));
}
