import { join } from 'node:path';
import { expect, test } from 'vitest';
import { defineConnector, z } from '#connector-api';
import { tempFolder } from '#testing';
import { MillraceError, plan, run, verify } from '../../libs/library/src/index.js';
import { Route } from '../support/route.js';

test('run, plan and verify take a project as an object', async () => {
  const route = await Route.between('postgres', 'duckdb');
  await route.source.sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)');
  const ends = { source: { connection: 'from', table: 't' }, target: { connection: 'to' } };
  const missing = { name: 'missing', ...ends, source: { connection: 'from', table: 'nothing' } };
  const project = { connections: route.configs, mappings: [{ name: 'm', ...ends }, missing] };
  const names = ['m'];
  expect(await plan(project, { names })).toMatchObject([{ mapping: 'm', load: 'full_refresh', key: ['id'] }]);
  await expect(plan(project)).rejects.toMatchObject({
    code: 'not_found',
    message: expect.stringMatching(/^missing: /),
  });

  await expect(run(project, { name: names })).rejects.toMatchObject({
    code: 'invalid_config',
    message: expect.stringContaining('options.name'),
  });
  expect(await run(project)).toMatchObject([
    { mapping: 'm', status: 'succeeded', rows: { inserted: 2 } },
    { mapping: 'missing', status: 'failed', error: { code: 'not_found' } },
  ]);
  await route.target.sql('DELETE FROM t WHERE id = 2');
  expect(await verify(project, { names })).toMatchObject([{ status: 'different', rows: { missing: 1 } }]);
  expect(await verify(project, { names, repair: true })).toMatchObject([{ status: 'equal' }]);
});

test('a connector may stand in the plugins of an object, whose mistakes are named by their place', async () => {
  const tables = () => ({ t: { columns: { id: 'integer' }, key: ['id'], rows: () => [] } });
  const acme = defineConnector({ type: 'acme', settings: z.object({}), source: { identify: () => 'acme', tables } });
  const project = {
    plugins: [acme],
    connections: { from: { type: 'acme' }, to: { type: 'duckdb', path: join(await tempFolder(), 'to.duckdb') } },
    mappings: [{ name: 'm', source: { connection: 'from', table: 't' }, target: { connection: 'to' } }],
  };
  expect(await plan(project)).toMatchObject([{ partitions: [{ statement: 'the rows of t' }] }]);
  const fault = await plan({ ...project, connections: { to: { type: 'duckdb' } } }).catch((error) => error);
  expect(fault).toBeInstanceOf(MillraceError);
  expect(fault.message).toBe('connections.to.path: is required');
});

test('a timeout ends a run whose connector does not listen to its signal', async () => {
  async function* rows() {
    yield await new Promise(() => undefined);
  }
  const source = { identify: () => 'acme', tables: () => ({ t: { columns: { id: 'integer' }, rows } }) };
  const ends = { source: { connection: 'from', table: 't' }, target: { connection: 'to' } };
  const project = {
    plugins: [defineConnector({ type: 'acme', settings: z.object({}), source })],
    connections: { from: { type: 'acme' }, to: { type: 'duckdb', path: join(await tempFolder(), 'to.duckdb') } },
    mappings: [{ name: 'm', ...ends, options: { timeout: '2s' } }],
  };
  expect(await run(project)).toMatchObject([{ error: { code: 'timed_out' } }]);
});
