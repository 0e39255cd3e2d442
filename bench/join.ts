import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '#testing';
import { createTarget, settle } from './postgres-target.js';
import { type Contender, race, runMillrace } from './race.js';
import { addRoute } from './report.js';
import { sample } from './sample.js';
import { FLAGS } from './settings.js';
import { psql, quoted, shell } from './shell.js';

const COLUMNS = 'id, name, amount, label';

test('routes: join', async () => {
  const [source, target, folder] = [await sample(), await createTarget(), await tempFolder()];
  const [labels, project] = [join(folder, 'inbox', 'label.csv'), join(folder, 'millrace.json')];
  await mkdir(join(folder, 'inbox'));
  const lines = Array.from({ length: 1000 }, (_, index) => `${index - 500},label ${index - 500}\n`);
  await writeFile(labels, `bucket,label\n${lines.join('')}`);
  const from = [
    { alias: 's', connection: 'from', table: 'sample', extractors: 2 },
    { alias: 'l', connection: 'inbox', table: 'label', condition: 'l.bucket = s.bucket' },
  ];
  const connections = {
    from: { type: 'postgres', url: source.url },
    to: { type: 'postgres', url: target.url },
    inbox: { type: 'file', path: 'inbox' },
  };
  const columns = COLUMNS.split(', ').map((name) => ({ name }));
  const mapping = { source: { from }, columns, target: { connection: 'to', table: 'joined' } };
  await writeFile(project, JSON.stringify({ connections, mappings: [mapping] }));

  const fingerprint = (rows: string): string =>
    `SELECT count(*), sum(hash_record_extended(ROW(${COLUMNS}), 0)) FROM ${rows}`;
  const expected = await source.rows(fingerprint(`(SELECT *, 'label ' || bucket AS label FROM sample) s`));
  const into = (run: Contender['run']): Contender => ({
    before: () => settle(target, 'DROP SCHEMA public CASCADE; CREATE SCHEMA public'),
    run,
    check: async () => expect(await target.rows(fingerprint('joined'))).toEqual(expected),
  });
  const create = psql(
    target,
    'CREATE UNLOGGED TABLE s (id bigint, bucket int, name text, amount numeric(14,2)); CREATE UNLOGGED TABLE l (bucket int, label text)',
    `\\copy l FROM ${quoted(labels)} (FORMAT csv, HEADER)`,
  );
  const pipes = ['<=', '>'].map((side) => {
    const half = `SELECT id, bucket, name, amount FROM sample WHERE id ${side} ${FLAGS.rows >> 1}`;
    return `${psql(source, `COPY (${half}) TO STDOUT (FORMAT binary)`)} | ${psql(target, 'COPY s FROM STDIN (FORMAT binary)')}`;
  });
  const joinThere = `ANALYZE s, l; CREATE TABLE joined AS SELECT ${COLUMNS}, now() AS si_insert_date, now() AS si_update_date FROM s JOIN l USING (bucket); DROP TABLE s, l`;
  const timings = await race([
    into(() => runMillrace(['run', project])),
    into(() => shell(create, pipes, psql(target, joinThere))),
  ]);
  addRoute('A table joined with a file, in PostgreSQL', FLAGS.rows, timings);
});
