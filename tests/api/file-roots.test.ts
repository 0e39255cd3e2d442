import { existsSync } from 'node:fs';
import { mkdir, readdir, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { millrace } from '#testing';
import { disposableFolder } from '../support/harness/disposable-folder.js';
import { Cluster } from '../support/cluster.js';
import { ServiceApi } from '../support/service-api.js';
import { type ServiceProcess, startRole } from '../support/service-process.js';

// Not in the run's folder, which is the root of other tests' servers: a link to a folder narrows a root.
const folder = disposableFolder(join(tmpdir(), 'millrace-roots-'));
const [root, outside] = [`${folder.path}/root`, `${folder.path}/root-not`];
const REFUSED = { code: 'permission_denied', message: expect.stringContaining('MILLRACE_FILE_ROOTS') };

let cluster: Cluster;
let serve: ServiceProcess;
let api: ServiceApi;
let mappings = 0;

beforeAll(async () => {
  for (const path of [`${root}/in`, `${root}/out`, `${outside}/deep`]) await mkdir(path, { recursive: true });
  await writeFile(`${root}/in/items.csv`, 'id\n1\n2\n');
  await writeFile(`${outside}/private.csv`, 'id\n7\n');
  await symlink(`${outside}/private.csv`, `${root}/in/linked.csv`);
  await symlink(`${root}/in/items.csv`, `${root}/in/alias.csv`);
  await symlink(`${outside}/deep`, `${root}/door`);
  await symlink(`${outside}/new.duckdb`, `${root}/dangling.duckdb`);
  cluster = await Cluster.create();
  const own = { MILLRACE_FILE_ROOTS: root, MILLRACE_DATA_DIR: `${root}/data`, MILLRACE_API_TOKEN: 'token' };
  serve = await startRole('serve', { MILLRACE_DATABASE_URL: cluster.metadata.url, ...own });
  api = new ServiceApi(serve.url, 'token');
  await api.ok('PUT', '/connections/in', { type: 'file', path: `${root}/in` });
  await api.ok('PUT', '/connections/out', { type: 'file', path: `${root}/out/new`, format: 'parquet' });
  await api.ok('PUT', '/connections/db', { type: 'duckdb', path: `${root}/db.duckdb` });
});

afterAll(async () => {
  await serve.kill();
  await cluster.destroy();
  folder.remove();
});

async function errorOf(changes: object, server = api): Promise<unknown> {
  const name = `m${++mappings}`;
  const copy = { source: { connection: 'in', table: 'items' }, target: { connection: 'db', table: name } };
  await server.ok('PUT', `/mappings/${name}`, { ...copy, ...changes });
  return (await server.run(name)).error;
}

test('files, links and SQL inside the roots work', async () => {
  expect(await errorOf({ source: { connection: 'in', table: 'alias' } })).toBeNull();
  expect(await errorOf({ target: { connection: 'out', table: 'copy' } })).toBeNull();
  expect(await errorOf({ source: { connection: 'out', table: 'copy' } })).toBeNull();
  expect(await errorOf({ source: { connection: 'db', query: `SELECT * FROM '${root}/in/items.csv'` } })).toBeNull();
});

test.each([
  ['file', outside],
  ['file', `${root}/../root-not`],
  ['file', `${root}/door`],
  ['file', `${root}/data`],
  ['duckdb', `${outside}/new.duckdb`],
  ['duckdb', `${root}/door/../new.duckdb`],
  ['duckdb', `${root}/missing/../door/new.duckdb`],
  ['duckdb', `${root}/dangling.duckdb`],
])('a %s connection that leads out is refused (%#)', async (type, path) => {
  for (const usage of ['source', 'both']) {
    await api.ok('PUT', `/connections/${type}-${usage}`, { type, path, usage });
    expect((await api.ok('POST', `/connections/${type}-${usage}/test`)).error).toMatchObject(REFUSED);
  }
  expect(await api.call('GET', `/connections/${type}-source/tables`)).toMatchObject({
    status: 403,
    body: { detail: REFUSED.message },
  });
  expect(await errorOf({ target: { connection: `${type}-both`, table: `t${mappings}` } })).toMatchObject(REFUSED);
  expect(await readdir(outside, { recursive: true })).toEqual(['deep', 'private.csv']);
});

const read = (path: string): string => `(SELECT count(*) FROM read_text('${path}'))`;
const filtered = (path: string): object => ({
  source: { connection: 'in', table: 'items', filter: `${read(path)} > 0` },
});

test.each<[string, object]>([
  ['a linked file', { source: { connection: 'in', table: 'linked' } }],
  ['a query', { source: { connection: 'db', query: `SELECT ${read(`${outside}/private.csv`)} AS n` } }],
  ['an expression', { columns: [{ name: 'n', expression: read(`${outside}/private.csv`) }] }],
  ['a filter with ..', filtered(`${root}/in/../../root-not/private.csv`)],
  ['a filter with a link', filtered(`${root}/in/linked.csv`)],
  ['a filter with .. after a link', filtered(`${root}/door/../private.csv`)],
  ["a filter on the service's key", filtered(`${root}/data/secret-key`)],
  ['preSql', { preSql: [`COPY (SELECT 1) TO '${outside}/made.csv'`] }],
  ['postSql', { postSql: [`ATTACH '${outside}/made.csv' AS other`] }],
])('%s cannot leave the roots', async (_, changes) => {
  expect(await errorOf(changes)).toMatchObject(REFUSED);
  expect(existsSync(`${outside}/made.csv`)).toBe(false);
});

test('SQL cannot lift the limit', async () => {
  const error = await errorOf({ preSql: ['SET enable_external_access = true'] });
  expect(error).toMatchObject({ message: expect.stringContaining('locked') });
});

test('"millrace run" is not restricted', async () => {
  const project = {
    connections: { in: { type: 'file', path: outside }, db: { type: 'duckdb', path: 'free.duckdb' } },
    mappings: [{ source: { connection: 'in', table: 'private' }, target: { connection: 'db' } }],
  };
  await writeFile(`${folder.path}/project.json`, JSON.stringify(project));
  const run = await millrace(['run', `${folder.path}/project.json`], { env: { MILLRACE_FILE_ROOTS: root } });
  expect(run).toMatchObject({ code: 0 });
});

test('roles without the setting reach no file', async () => {
  const roles = await Cluster.forTest({ MILLRACE_FILE_ROOTS: '' });
  const [{ api }] = await roles.startAll('orchestrator', 'loader');
  await roles.metadata.query('CREATE TABLE items (id int)');
  await api.ok('PUT', '/connections/in', { type: 'postgres', url: roles.metadata.url });
  await api.ok('PUT', '/connections/db', { type: 'duckdb', path: `${root}/other.duckdb` });

  expect((await api.ok('POST', '/connections/db/test')).error.message).toContain('which is not set');
  expect(await errorOf({}, api)).toMatchObject(REFUSED);
});
