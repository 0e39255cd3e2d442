import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, it } from 'vitest';
import { createPostgres } from '#testing';
import { FileProject } from '../tests/file-project.js';

const postgres = await createPostgres();
afterAll(() => postgres.drop());

const group = { pattern: '_(\\d+)', columns: ['day'] };
const byDay = { load: 'incremental_insert', incremental: { column: 'day' } } as const;

async function grouped(files: Record<string, string | Uint8Array>, settings = {}) {
  const project = await FileProject.create({ group, ...settings }, postgres);
  await project.writeAll(files);
  return project;
}

describe('a group of files', () => {
  it('is matched by column name, whatever each file looks like', async () => {
    const project = await grouped({
      'data_1.csv': '\uFEFF"id","b"\n1,x\n',
      'data_2.CSV': '\uFEFF"B";"id"\r\ny;2\r\n',
      'data_3.csv.gz': gzipSync('id,b,c\n3,z,new\n'),
      'data_4.csv': 'id,b\n',
      'data.csv': 'id,b\n9,unmatched\n',
      'other_1.csv': 'id,b\n9,other\n',
      '~$data_5.csv': 'lock',
    });
    expect(await project.run({ extractors: 3, options: { fileAudit: true } })).toMatchObject({
      error: null,
      warnings: [],
    });
    expect(await project.rows('id, b, c, day, si_file_name, si_file_record')).toEqual([
      ['1', 'x', null, '1', 'data_1.csv', '1'],
      ['2', 'y', null, '2', 'data_2.CSV', '1'],
      ['3', 'z', 'new', '3', 'data_3.csv.gz', '1'],
    ]);
    expect(await project.tables()).toEqual(['data', 'other']);
  });

  it.each([
    ['_(?P<day>\\\\d+)', 'data_7.csv', ['7']],
    ['/(\\d{4}/\\d{2})/(.*)', 'data/2024/01/a1.csv', ['2024/01', 'a1']],
    ['_(\\d+)/part(\\d)?', 'data_7/part.csv', ['7', null]],
  ])('is found by %s', async (pattern, path, captures) => {
    const project = await grouped({ [path]: 'id\n1\n' }, { group: { pattern } });
    expect((await project.run()).error).toBeNull();
    expect(await project.rows()).toEqual([['1', ...captures]]);
  });

  it('warns of a file with no bytes, and loads it once it is filled', async () => {
    const project = await grouped({ 'data_1.csv': 'id,v\n1,a\n', 'data_2.csv': '' });
    const run = await project.run({ ...byDay, extractors: 2 });
    expect(run).toMatchObject({ error: null, warnings: [expect.stringContaining('data_2.csv: is empty')] });
    await project.write('id,v\n2,b\n', 'data_2.csv');
    expect((await project.run(byDay)).rows.inserted).toBe(1);
  });

  it('refuses a pattern that takes too long', async () => {
    const project = await grouped({ [`${'a'.repeat(60)}!.csv`]: 'id\n1\n' }, { group: { pattern: '(a+)+' } });
    expect((await project.run()).error?.message).toContain('group.pattern takes over');
  });

  it('fails at a file of another shape, or skips and names it and then deletes nothing', async () => {
    const project = await grouped({
      'data_1.csv': 'id,v\n1,a\n',
      'data_2.csv': 'id,v\n2,b\n',
      'data_3.csv': 'id,v\n3,c\n',
    });
    const mirror = { load: 'mirror' as const, key: ['id'] };
    await project.run(mirror);
    await project.write('sku,price\n7,8\n', 'data_3.csv');
    expect((await project.run(mirror)).error?.message).toMatch(/data_3.csv: has the columns.*skipBadFiles/);
    const run = await project.run({ ...mirror, options: { skipBadFiles: true } });
    expect(run.warnings).toContainEqual(expect.stringContaining('data_3.csv: was skipped'));
    expect(await project.rows('id')).toEqual([['1'], ['2'], ['3']]);
  });

  it('sets unreadable lines aside with their file and line', async () => {
    const project = await grouped({ 'data_1.csv': 'id,v\n1,a\n2,b,c\n3,d\n', 'data_2.csv': 'id,v\n4,"e\n5,f\n' });
    expect((await project.run({ rejects: { max: 1 } })).status).toBe('failed');
    const run = await project.run({ rejects: { max: 2 }, extractors: 2 });
    expect(run).toMatchObject({ error: null, rows: { read: 5, inserted: 3, rejected: 2 } });
    expect(await project.rows('reason', '_rejects')).toEqual([
      [expect.stringContaining('data_1.csv: line 3 has too many fields')],
      [expect.stringContaining('data_2.csv: line 2 has a quote')],
    ]);
  });

  it('fails at a gzip file that is cut short', async () => {
    const project = await grouped({ 'data_1.csv.gz': gzipSync('id\n1\n2\n').subarray(0, -6) });
    expect((await project.run()).error?.message).toContain('data_1.csv.gz: is not a whole gzip file');
  });

  it.each([
    ['append_new', ['1a', '2b', '3d']],
    ['mirror', ['2c', '3d']],
    ['upsert_soft_delete', ['1a', '2c', '3d']],
    ['scd2', ['1a', '2b', '2c', '3d']],
  ] as const)('feeds %s', async (load, expected) => {
    const project = await grouped({ 'data_1.csv': 'id,v\n1,a\n', 'data_2.csv': 'id,v\n2,b\n' });
    const mapping = { load, key: ['id'], extractors: 2 };
    await project.run(mapping);
    await project.writeAll({ 'data_1.csv': 'id,v\n3,d\n', 'data_2.csv': 'id,v\n2,c\n' });
    await project.run(mapping);
    expect((await project.rows('id || v')).flat()).toEqual(expected);
  });
});

describe('loading by file', () => {
  it.each([{ column: 'day' }, { by: 'file' as const }])('with %j takes late files once', async (incremental) => {
    const project = await grouped({ 'data_0102.csv': 'id\n1\n' });
    const read = async () => (await project.run({ ...byDay, incremental })).rows.read;
    expect([await read(), await read()]).toEqual([1, 0]);
    await project.writeAll({ 'data_0101.csv': 'id\n2\n', 'data_9.csv': 'id\n3\n' });
    expect((await project.verify({ ...byDay, incremental })).status).toBe('equal');
    expect(await read()).toBe(2);
    await project.write('id\n4\n', 'data_10.csv');
    expect([await read(), await read()]).toEqual([1, 0]);
    expect((await project.rows('id')).flat()).toEqual(['1', '2', '3', '4']);
  });

  it.each([{ column: 'day' }, { by: 'file' as const }])(
    'with %j lets no late file replace newer rows',
    async (incremental) => {
      const project = await grouped({ 'data_9.csv': 'id,v\n1,nine\n', 'data_10.csv': 'id,v\n1,ten\n' });
      const mapping = { ...byDay, load: 'incremental_upsert' as const, key: ['id'], incremental };
      await project.run(mapping);
      await project.write('id,v\n1,eight\n2,eight\n', 'data_8.csv');
      await project.run(mapping);
      expect((await project.rows('v')).flat().sort()).toEqual(['eight', 'ten']);
      expect((await project.verify(mapping)).status).toBe('equal');
      await rm(join(project.folder, 'inbox/data_9.csv'));
      await project.write('id,v\n1,seven\n', 'data_7.csv');
      expect((await project.run(mapping)).error?.message).toContain('put the later files back');
    },
  );

  it('stops if a restored target needs files that were moved away', async () => {
    const project = await FileProject.create({ group }, postgres);
    const mapping = { ...byDay, load: 'incremental_upsert' as const, key: ['id'] };
    await project.writeAll({ 'data_1.csv': 'id\n1\n', 'data_2.csv': 'id\n2\n' });
    const { mapping: name } = await project.run(mapping);
    await postgres.query(`DELETE FROM ${name.split('.').at(-1)} WHERE id = 2`);
    await rm(join(project.folder, 'inbox/data_2.csv'));
    expect((await project.run(mapping)).error?.message).toContain('data_2.csv is no longer there');
  });

  it('takes no notice of a file that is sent again, compressed or moved away', async () => {
    const project = await grouped({ 'data_1.csv': 'id\n1\n', 'data_2.csv': 'id\n2\n' });
    await project.run(byDay);
    await rm(join(project.folder, 'inbox/data_2.csv'));
    await project.writeAll({ 'data_1.csv': 'id\n1\n', 'data_2.csv.gz': gzipSync('id\n2\n') });
    const nothing = { error: null, rows: { read: 0 }, watermark: '2', warnings: [] };
    expect(await project.run(byDay)).toMatchObject(nothing);
    for (const name of ['data_1.csv', 'data_2.csv.gz']) await rm(join(project.folder, 'inbox', name));
    expect(await project.run(byDay)).toMatchObject(nothing);
  });

  it.each([
    [{}, 'source_changed', ['a']],
    [{ load: 'incremental_upsert' as const, key: ['id'] }, undefined, ['b']],
    [{ incremental: { column: 'day', onFileChange: 'ignore' as const } }, undefined, ['a']],
  ])('with %j, follows onFileChange for a file with other content', async (changes, code, values) => {
    const project = await grouped({ 'data_1.csv': 'id,v\n1,a\n' });
    await project.run({ ...byDay, ...changes });
    await project.write('id,v\n1,b\n', 'data_1.csv');
    expect((await project.run({ ...byDay, ...changes })).error?.code).toBe(code);
    expect((await project.rows('v')).flat()).toEqual(values);
  });

  it('lets the last file win a key', async () => {
    const project = await grouped({ 'data_1.csv': 'id,v\n1,a\n', 'data_2.csv': 'id,v\n1,b\n' });
    await project.run({ ...byDay, load: 'incremental_upsert', key: ['id'], extractors: 2 });
    expect(await project.rows()).toEqual([['1', 'b', '2']]);
  });

  it('reads an ambiguous day as the earlier files were spelled', async () => {
    const project = await grouped({ 'data_1.csv': 'at;n\n31/01/2024;1,25\n' });
    await project.run(byDay);
    await project.write('at;n\n01/02/2024;1,250\n', 'data_2.csv');
    await project.run(byDay);
    expect(await project.rows('at, n::float')).toEqual([
      ['2024-01-31', '1.25'],
      ['2024-02-01', '1.25'],
    ]);
  });

  it('loads a range again, and starts after a watermark that was set', async () => {
    const project = await grouped({ 'data_1.csv': 'id\n1\n', 'data_2.csv': 'id\n2\n', 'data_3.csv': 'id\n3\n' });
    await project.setWatermark(byDay, '1');
    await project.run(byDay);
    await project.write('id\n20\n', 'data_2.csv');
    expect(await project.run(byDay, { range: { from: '2', to: '3' } })).toMatchObject({ error: null, watermark: '3' });
    expect((await project.rows('id')).flat()).toEqual(['3', '20']);
  });
});
