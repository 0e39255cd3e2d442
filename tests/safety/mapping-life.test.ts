import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { renameState, resetWatermark } from '#engine';
import { startMillrace, tempFolder } from '#testing';
import { Dice } from '../support/dice.js';
import { Route } from '../support/route.js';

/** `MILLRACE_TEST_LIVES=20` lives through each route with that many seeds. */
const SEEDS = Array.from({ length: Number(process.env.MILLRACE_TEST_LIVES ?? 1) }, (_, index) => index + 1);
const incremental = { column: 'ts' };
const ROUTES = [
  ['mysql', 'duckdb', { load: 'incremental_upsert', incremental }],
  ['postgres', 'mysql', { load: 'incremental_insert', incremental }],
  ['duckdb', 'postgres', { load: 'scd2', incremental }],
  ['postgres', 'postgres', { load: 'cdc', options: { onDelete: 'delete' } }],
  ['mysql', 'postgres', { load: 'cdc' }],
];
const EVENTS = ['column', 'dump', 'restore', 'restore', 'reset', 'rename', 'kill', 'nothing'];

/** One mapping, the rows that its target must have, and everything that can happen to the two. */
class Life {
  readonly story = [];
  rows = [];
  addedColumns = [];
  name = 'life_0';
  /** In seconds after the first row. */
  clock = 0;
  nextId = 1;
  dumped;

  constructor(route, settings, dice) {
    Object.assign(this, { route, settings, dice });
    this.onlyInserts = settings.load === 'incremental_insert';
  }

  get mapping() {
    return { ...this.settings, name: this.name };
  }

  async begin() {
    await this.sql(`CREATE TABLE t (id int ${this.onlyInserts ? '' : 'PRIMARY KEY'}, v int, ts timestamp)`);
    await this.insert();
    await this.runAndCheck();
  }

  async write() {
    const { dice, rows } = this;
    const row = dice.pick(rows);
    const kind = dice.pick(['insert', 'update', 'delete']);
    if (kind === 'delete' && this.settings.load === 'cdc' && rows.length > 1) {
      rows.splice(rows.indexOf(row), 1);
      await this.sql(`DELETE FROM t WHERE id = ${row.id}`);
    } else if (kind === 'update' && !this.onlyInserts) {
      row.v = dice.below(1000);
      await this.sql(`UPDATE t SET v = ${row.v}, ts = ${this.cursor()} WHERE id = ${row.id}`);
    } else await this.insert();
  }

  async insert() {
    const row = { id: this.nextId++, v: this.dice.below(3) };
    const values = Array(this.onlyInserts && this.dice.oneIn(3) ? 2 : 1).fill(
      `(${row.id}, ${row.v}, ${this.cursor()})`,
    );
    this.rows.push(...values.map(() => ({ ...row })));
    await this.sql(`INSERT INTO t (id, v, ts) VALUES ${values}`);
  }

  /** On time, tied, up to 15 minutes late, decades ahead, or NULL. */
  cursor() {
    const kind = this.dice.pick(['new', 'new', 'tied', 'late', 'future', 'null']);
    if (kind === 'null') return 'NULL';
    if (kind === 'future') return `'2062-01-01 00:00:0${this.dice.below(10)}'`;
    if (kind === 'new') this.clock += this.dice.pick([1, 60, 3600]);
    const seconds = this.clock - (kind === 'late' ? this.dice.below(900) : 0);
    return `'${new Date(Date.UTC(2024, 5, 1) + seconds * 1000).toISOString().slice(0, 19).replace('T', ' ')}'`;
  }

  async happen(event) {
    const { route, dice } = this;
    this.story.push(event);
    if (event === 'column') {
      this.addedColumns.push(`c${this.story.length}`);
      await this.sql(`ALTER TABLE t ADD COLUMN ${this.addedColumns.at(-1)} int DEFAULT 7`);
    } else if (event === 'dump' || (event === 'restore' && !this.dumped)) {
      await route.target.sql('DROP TABLE IF EXISTS dump; CREATE TABLE dump AS SELECT * FROM t');
      this.dumped = true;
    } else if (event === 'restore') {
      await route.target.sql('DROP TABLE t; CREATE TABLE t AS SELECT * FROM dump');
    } else if (event === 'reset') {
      await resetWatermark(route.mapping(this.mapping), route.connections);
    } else if (event === 'rename') {
      [this.formerName, this.name] = [this.name, `life_${this.story.length}`];
    } else if (event === 'kill') {
      const file = join(await tempFolder(), 'millrace.json');
      await writeFile(file, JSON.stringify({ connections: route.configs, mappings: [route.mapping(this.mapping)] }));
      const run = startMillrace(['run', file]);
      await Promise.race([run.exited, sleep(200 + dice.below(600))]);
      run.signal('SIGKILL');
      await run.exited;
    }
  }

  /** A run may stop, if it changes nothing and the first command that it names is the way out. */
  async runAndCheck() {
    const { route } = this;
    for (let stops = 0; ; stops++) {
      const before = this.story.includes('ran') && (await this.wholeTarget());
      const { error } = await route.attempt(this.mapping);
      this.story.push(error ? `stopped: ${error.message}` : 'ran');
      if (!error) break;
      expect(stops, this.story.join('\n')).toBeLessThan(2);
      expect(await this.wholeTarget(), this.story.join('\n')).toEqual(before);
      const [, command] = /millrace state (\w+)/.exec(error.message) ?? [];
      const mapping = route.mapping(this.mapping);
      if (command === 'rename') await renameState([mapping], route.connections, this.formerName, this.name);
      if (command === 'reset') await resetWatermark(mapping, route.connections);
    }
    const { load, options } = this.settings;
    const live =
      load === 'scd2' ? "si_current_flg = 'Y'" : load === 'cdc' && !options ? "si_change_type_cd <> 'D'" : '1 = 1';
    // A load that only inserts leaves its earlier rows without a new column's values.
    const added = this.onlyInserts ? [] : this.addedColumns;
    const expected = this.rows.map(({ id, v }) => [id, v, ...added.map(() => 7)].join());
    const found = await route.target.sql(`SELECT ${['id', 'v', ...added]} FROM t WHERE ${live}`);
    expect(found.map(String).sort(), this.story.join('\n')).toEqual(expected.sort());
  }

  async wholeTarget() {
    return (await this.route.target.sql('SELECT * FROM t')).map(String).sort();
  }

  sql(statement) {
    this.story.push(statement);
    return this.route.source.sql(statement);
  }
}

test.each(SEEDS.flatMap((seed) => ROUTES.map((route) => [...route, seed])))(
  'from %s to %s with %j, each run leaves the model or stops and changes nothing (seed %i)',
  async (from, to, settings, seed) => {
    const dice = new Dice(seed, `${from} ${to}`);
    const life = new Life(await Route.between(from, to), settings, dice);
    await life.begin();
    for (const event of dice.shuffle(EVENTS)) {
      for (let writes = dice.below(4); writes > 0; writes--) await life.write();
      await life.happen(event);
      for (let writes = dice.below(2); writes > 0; writes--) await life.write();
      await life.runAndCheck();
    }
  },
);
