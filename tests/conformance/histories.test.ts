import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { THOROUGH } from '#testing';
import { SYSTEMS } from '../support/databases.js';
import { counts, Route } from '../support/route.js';

// The model of a target is a list of { k, v, at, flag }. It is written from the manual, not from the rules.
const sameKey = (a) => (b) => a.k === b.k;
const sameRow = (a, b) => a.v === b.v && a.at === b.at;

const insertAll = (target, read, tally) => {
  target.push(...read);
  tally.inserted += read.length;
};

const byKey =
  ({ present, missing = 'insert', absent, flag }) =>
  (target, read, tally) => {
    const live = target.filter((row) => present !== 'version' || row.flag === 'Y');
    for (const old of live.filter((row) => absent && !read.some(sameKey(row)))) {
      if (absent === 'delete') target.splice(target.indexOf(old), 1);
      else if (old.flag === absent) continue;
      old.flag = absent;
      tally.deleted++;
    }
    for (const row of read) {
      const old = live.find(sameKey(row));
      const action = old ? present : missing;
      if (action === 'insert') insertAll(target, [{ ...row, flag }], tally);
      else if (action === 'skip') tally.skipped++;
      else if (action === 'reject') tally.rejected++;
      else if (action === 'delete') tally.deleted += target.splice(target.indexOf(old), 1).length;
      else if (sameRow(old, row) && old.flag === flag) tally.unchanged++;
      else {
        tally.updated++;
        if (action === 'version') target.push({ ...row, flag });
        Object.assign(old, action === 'version' ? { flag: 'N' } : { ...row, flag });
      }
    }
  };

const incremental = { column: 'changed' };

const LOADS = [
  [{ load: 'full_refresh' }, (target, read, tally) => insertAll((target.splice(0), target), read, tally)],
  [{ load: 'append' }, insertAll],
  [{ load: 'append_new' }, byKey({ present: 'skip' })],
  [{ load: 'upsert' }, byKey({ present: 'update' })],
  [{ load: 'upsert_soft_delete' }, byKey({ present: 'update', absent: 'Y', flag: 'N' }), 'si_del_flg'],
  [{ load: 'mirror' }, byKey({ present: 'update', absent: 'delete' })],
  [{ load: 'delete' }, byKey({ present: 'delete', missing: 'skip' })],
  [{ load: 'incremental_insert', incremental }, insertAll],
  [{ load: 'incremental_upsert', incremental }, byKey({ present: 'update' })],
  [{ load: 'incremental_delete', incremental }, byKey({ present: 'delete', missing: 'skip' })],
  [{ load: 'match', ifExists: 'reject' }, byKey({ present: 'reject' })],
  [{ load: 'match', ifExists: 'delete', incremental }, byKey({ present: 'delete' })],
  [{ load: 'match', ifNotExists: 'reject' }, byKey({ present: 'update', missing: 'reject' })],
  [{ load: 'scd2' }, byKey({ present: 'version', absent: 'N', flag: 'Y' }), 'si_current_flg'],
  [{ load: 'scd2', incremental }, byKey({ present: 'version', flag: 'Y' }), 'si_current_flg'],
];

const KEYS = [null, ...Array.from({ length: 15 }, (_, k) => k)];
const change = fc.record({
  k: fc.constantFrom(...KEYS),
  v: fc.constantFrom('x', 'X', 'x ', '', null, 'deleted', 'deleted'),
});
const history = fc.array(fc.array(change, { minLength: 4, maxLength: 12 }), { minLength: 4, maxLength: 4 });

const tuple = ({ k, v, at }) => `(${k}, ${v === null ? 'NULL' : `'${v}'`}, ${at})`;
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

describe.each(SYSTEMS)('into %s, a random history ends as the model says', (to) => {
  test.each(
    LOADS.map(([settings, apply, flagColumn], index) => ({
      settings,
      apply,
      flagColumn,
      seed: index * 10 + SYSTEMS.indexOf(to),
      // By default the databases take turns, since the rules of a load are the same for all.
    })).filter((_, index) => THOROUGH || SYSTEMS[index % SYSTEMS.length] === to),
  )('$settings', async ({ settings, apply, flagColumn, seed }) => {
    const route = await Route.between('postgres', to);
    const model = flagColumn ? [] : KEYS.filter((k) => k % 3 !== 1).map((k) => ({ k, v: 'old', at: 0 }));
    await route.source.sql('CREATE TABLE t (k int, v varchar(9), changed int)');
    if (!flagColumn) {
      await route.target.sql(
        `CREATE TABLE t (k int, v varchar(9), changed int); INSERT INTO t VALUES ${model.map(tuple)}`,
      );
    }
    let source = [];
    let clock = 0;
    for (const changes of fc.sample(history, { seed, numRuns: 1 })[0]) {
      const watermark = settings.incremental ? clock : 0;
      for (const { k, v } of changes) {
        source = [...source.filter((row) => row.k !== k), ...(v === 'deleted' ? [] : [{ k, v, at: ++clock }])];
      }
      await route.source.sql(`DELETE FROM t; ${source.length > 0 ? `INSERT INTO t VALUES ${source.map(tuple)}` : ''}`);
      const read = source.filter(({ at }) => at > watermark).map((row) => ({ ...row }));
      const tally = counts({ read: read.length });
      apply(model, read, tally);
      expect((await route.run({ ...settings, key: ['k'] })).rows).toEqual(tally);
      const expected = model.map(({ k, v, at, flag = null }) => [k === null ? null : String(k), v, String(at), flag]);
      expect(sorted(await route.target.sql(`SELECT k, v, changed, ${flagColumn ?? 'NULL'} FROM t`))).toEqual(
        sorted(expected),
      );
    }
  });
});
