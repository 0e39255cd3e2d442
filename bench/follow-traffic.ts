import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { Dice } from '../tests/support/dice.js';
import { NAMES, sampleRows } from './sample.js';

const TRANSACTIONS_PER_SECOND = 100;
const STATEMENTS = 9;
const POLL_MS = 10;

export interface Delivery {
  /** Seconds from the start of the traffic to the commit. */
  at: number;
  /** Seconds from the commit until the target showed it. */
  delay: number;
}

async function withClient<T>(url: string, use: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  return use(client).finally(() => client.end());
}

/** Functions keep their plans, and the rows of one insert differ only in their keys, so that the writer leaves the two cores to what is measured. */
export function functionsFor(table: string): string {
  const statements = {
    insert: `INSERT INTO ${table} SELECT g${NAMES.slice('id'.length)} FROM (${sampleRows('low', 'low')} OFFSET 0) one, generate_series(low, high) AS g`,
    update: `UPDATE ${table} SET amount = amount + 1 WHERE id BETWEEN low AND high`,
    delete: `DELETE FROM ${table} WHERE id BETWEEN low AND high`,
  };
  const create = ([verb, sql]: string[]): string =>
    `CREATE FUNCTION ${verb}_${table}(low bigint, high bigint) RETURNS int LANGUAGE plpgsql
     SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$BEGIN ${sql}; RETURN 1; END$$`;
  return Object.entries(statements).map(create).join(';');
}

/**
 * Writes to random tables at a steady rate, and times each transaction until the target shows it. Of ten changes, five
 * insert, four update and one deletes. Each transaction also adds its number to the table `ticks`. A batch has all
 * commits before it, so the highest number in the target tells which have arrived.
 */
export class Traffic {
  private readonly dice = new Dice(15, 'traffic');
  private readonly ranges: { first: number; last: number }[];
  private ticks = 0;

  constructor(
    private readonly source: string,
    private readonly target: string,
    private readonly tables: string[],
    rowsEach: number,
  ) {
    this.ranges = tables.map(() => ({ first: 1, last: rowsEach }));
  }

  async run(changesPerSecond: number, seconds: number): Promise<{ deliveries: Delivery[]; changesPerSecond: number }> {
    const [start, count, firstTick] = [performance.now(), seconds * TRANSACTIONS_PER_SECOND, this.ticks];
    const rows = Math.ceil((changesPerSecond / TRANSACTIONS_PER_SECOND - 1) / STATEMENTS);
    const commits: number[] = [];
    const deliveries: Delivery[] = [];
    const write = async (client: pg.Client): Promise<void> => {
      while (commits.length < count) {
        const early = start + (commits.length * 1000) / TRANSACTIONS_PER_SECOND - performance.now();
        if (early > 0) await sleep(early);
        const changes = Array.from({ length: STATEMENTS }, (_, place) => this.change(rows, place));
        await client.query(`INSERT INTO ticks SELECT ${++this.ticks} FROM ${changes.join()}`);
        commits.push(performance.now());
      }
    };
    const watch = async (client: pg.Client): Promise<void> => {
      for (; deliveries.length < count; await sleep(POLL_MS)) {
        const { rows } = await client.query<{ max: number }>({ name: 'latest', text: 'SELECT max(id) FROM ticks' });
        for (const at of commits.slice(deliveries.length, Number(rows[0]?.max) - firstTick))
          deliveries.push({ at: (at - start) / 1000, delay: (performance.now() - at) / 1000 });
      }
    };
    await Promise.all([withClient(this.source, write), withClient(this.target, watch)]);
    return { deliveries, changesPerSecond: (count * (rows * STATEMENTS + 1)) / (deliveries.at(-1)?.at ?? NaN) };
  }

  private change(rows: number, place: number): string {
    const index = this.dice.below(this.tables.length);
    const [table, range = { first: 0, last: 0 }, kind] = [this.tables[index], this.ranges[index], this.dice.below(10)];
    const size = range.last - range.first + 1;
    const call = (verb: string, first: number): string =>
      `${verb}_${table}(${first}, ${first + rows - 1}) AS call_${place}`;
    if (kind < 5 || size < 2 * rows) return call('insert', (range.last += rows) - rows + 1);
    if (kind === 9) return call('delete', (range.first += rows) - rows);
    return call('update', range.first + this.dice.below(size - rows));
  }
}
