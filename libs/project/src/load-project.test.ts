import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { tempFolder } from '#testing';
import { loadProject } from './load-project.js';

const PROJECT = `connections:
  shop: { type: postgres, url: "postgres://me:hunter2@db/shop", usage: source }
  warehouse:
    type: duckdb
    path: data/warehouse.duckdb
mappings:
  - name: orders
    source: { connection: shop, table: public.orders }
    target: { connection: warehouse }
    load: incremental_upsert
    incremental: { column: updated_at }
`;

const file = join(await tempFolder(), 'millrace.yaml');

async function load(content) {
  await writeFile(file, content);
  return loadProject(file);
}

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['with a BOM and CRLF', `\uFEFF${PROJECT.replaceAll('\n', '\r\n')}`],
  ['with CR', PROJECT.replaceAll('\n', '\r')],
  ['as JSON with tabs', JSON.stringify(parse(PROJECT), null, '\t')],
  ['with a merge key', PROJECT.replace('    type: duckdb', '    <<: { type: duckdb }')],
])('a file saved %s is the same project', async (_, content) => {
  const clean = await load(PROJECT);
  expect(clean.connections.warehouse.path).toBe(join(dirname(file), 'data/warehouse.duckdb'));
  expect(await load(content)).toEqual(clean);
});

test('a schedule and a check may have a description and tags', async () => {
  const notes = { description: 'Why', tags: ['finance'] };
  const project = parse(PROJECT);
  const settings = {
    schedule: { cron: '@daily', ...notes },
    rejects: { checks: [{ name: 'positive', condition: 'amount > 0', ...notes }] },
  };
  Object.assign(project.mappings[0], settings);
  expect((await load(JSON.stringify(project))).mappings[0]).toMatchObject(settings);
});

test.each([
  ['incremental:', 'incremantal:', ':11: mappings[0].incremantal: unknown key; the nearest valid key is "incremental"'],
  ['incremental:', 'timeout:', ':11: mappings[0].timeout: unknown key; the nearest valid key is "options.timeout"'],
  ['incremental:', 'column:', ':11: mappings[0].column: unknown key; the nearest valid key is "columns"'],
  ['    path:', '    pth:', ':5: connections.warehouse.pth: unknown key; the nearest valid key is "path"'],
  ['type: duckdb', 'type: duck', ':4: connections.warehouse.type: must be one of: postgres, mysql, '],
  [
    'load: incremental_upsert',
    'load: merge',
    ':10: mappings[0].load: must be one of: full_refresh, append, append_new',
  ],
  ['    incremental: { column: updated_at }', '', ':10: mappings[0].load: incremental_upsert needs "incremental"'],
  ['table: public.orders', 'table: a, query: b', ':8: mappings[0].source: needs either "table" or "query"'],
  ['load: incremental_upsert', 'extractors: 257', ':10: mappings[0].extractors: must be at most 256'],
  [
    'connection: shop',
    'connection: shpo',
    ':8: mappings[0].source.connection: there is no connection "shpo"; did you mean "shop"?',
  ],
  [
    'connection: warehouse',
    'connection: shop',
    '"shop" has usage: source and cannot be a target; these can: warehouse',
  ],
  ['  warehouse:', '  shop:', ':3: not valid YAML: Map keys must be unique'],
  ['usage: source }', 'usage: source', 'not valid YAML'],
  [
    '"postgres://me:hunter2@db/shop"',
    '"mysql://me:hunter2@db/shop"',
    ':2: connections.shop.url: must begin with postgres://',
  ],
  ['"postgres://me:hunter2@db/shop"', '${URL}', 'put a value with ${NAME} in quotes'],
  ['path: data/warehouse.duckdb', 'path: *hunter2', 'Unresolved alias'],
  [
    'mappings:\n',
    'mappings:\n  - { name: orders, source: { connection: shop, table: a }, target: { connection: warehouse } }\n',
    ':8: mappings[1].name: an earlier mapping',
  ],
  [PROJECT, '', 'expected "connections" and "mappings"'],
])('changing %j to %j is explained', async (before, after, message) => {
  const error = await load(PROJECT.replace(before, () => after)).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'invalid_config', message: expect.stringContaining(message) });
  expect(error.message).toContain(file);
  expect(error.message).not.toContain('hunter2');
});

test("a state folder is relative to the file, as a connection's path is", async () => {
  const crm = '  crm: { type: salesforce, clientId: app, refreshToken: t, state: { path: kept } }\n';
  const { connections } = await load(PROJECT.replace('mappings:', `${crm}mappings:`));
  expect(connections.crm.state.path).toBe(join(dirname(file), 'kept'));
});

test('a file that is not UTF-8, or is too large, is refused', async () => {
  await expect(load(Buffer.from(`\uFEFF${PROJECT}`, 'utf16le'))).rejects.toThrow('save it as UTF-8');
  await expect(load(PROJECT + '#'.repeat(6e6))).rejects.toThrow('larger than 5 MiB');
});

test('whatever a variable holds stays one value', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\':#{}[],&*$\\ \n0a', '${SECRET}', '$&', 'true') });
  const property = fc.asyncProperty(text, async (password) => {
    vi.stubEnv('SECRET', password);
    vi.stubEnv('PORT', '5433');
    const { connections } = await load(
      'connections:\n  a:\n    type: postgres\n    host: $${HOST} # ${UNSET}\n    port: ${PORT}\n    user: 0123\n    password: ${SECRET}',
    );
    expect(connections.a).toEqual({ type: 'postgres', host: '${HOST}', port: 5433, user: '0123', password });
  });
  await fc.assert(property, { seed: 1 });
});
