import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, test } from 'vitest';
import { freePort, millrace, startMillrace, tempFolder, waitFor } from '#testing';
import { DATABASES, duckDbRows } from '../support/databases.js';
import { closeGate, databaseForTest } from '../support/gate.js';

const BIN = new URL('../../apps/cli/bin/millrace.js', import.meta.url).pathname;

const PROJECT = `
connections:
  shop: { type: postgres, url: "\${SHOP_URL}" }
  warehouse: { type: duckdb, path: warehouse.duckdb }
mappings:
  - name: orders
    source: { connection: shop, table: orders }
    target: { connection: warehouse }
    load: incremental_upsert
    incremental: { column: updated_at }
    extractors: 2
    split: { column: id }
    options: { retries: 0 }
`;

// With no window to summarize, only the extraction reaches the gate.
const GATED = PROJECT.replace('table: orders', 'query: "SELECT *, pass_gate(id = 2) FROM orders"')
  .replace('column: updated_at', "column: updated_at, lookback: 0, operator: '>', nulls: ignore")
  .replace('target: { connection: warehouse }', 'target: { connection: warehouse, table: orders }\n    key: [id]');

async function setUp(yaml = PROJECT) {
  const shop = await databaseForTest();
  await shop.query(`CREATE TABLE orders (id int PRIMARY KEY, updated_at timestamp);
    INSERT INTO orders VALUES (1, '2024-03-31 02:00:00'), (2, '2024-03-31 02:30:00.123456')`);
  const folder = await tempFolder();
  const scratch = await tempFolder();
  const file = join(folder, 'millrace.yaml');
  await writeFile(file, yaml);
  // A zone in which the second timestamp does not exist.
  const env = { SHOP_URL: shop.url, TZ: 'Europe/Berlin', TMPDIR: scratch };
  const cli = (args, more = {}) => millrace(args, { env: { ...env, ...more } });
  return { shop, file, env, cli, scratch, warehouse: join(folder, 'warehouse.duckdb') };
}

test('run --json prints one object for each run, and state shows, sets and resets the watermark', async () => {
  const { file, cli, warehouse, scratch } = await setUp();
  expect(await cli(['validate', file])).toMatchObject({ code: 0, stderr: '' });
  expect(await cli(['state', 'show', file, 'orders'])).toMatchObject({ code: 0, stdout: '' });
  expect(existsSync(warehouse)).toBe(false);

  const first = await cli(['run', file, '--json']);
  expect(first).toMatchObject({ code: 0, stderr: '' });
  expect(JSON.parse(first.stdout)).toEqual({
    id: expect.any(String),
    mapping: 'orders',
    status: 'succeeded',
    rows: { read: 2, inserted: 2, updated: 0, unchanged: 0, deleted: 0, skipped: 0, rejected: 0 },
    watermark: '2024-03-31 02:30:00.123456',
    startedAt: expect.stringMatching(/Z$/),
    finishedAt: expect.stringMatching(/Z$/),
    warnings: [],
    error: null,
  });
  expect(await duckDbRows(warehouse, 'SELECT max(updated_at) FROM orders')).toEqual([['2024-03-31 02:30:00.123456']]);
  expect(await readdir(scratch)).toEqual([]);

  expect((await cli(['state', 'show', file, 'orders'])).stdout).toBe('2024-03-31 02:30:00.123456\n');
  expect((await cli(['state', 'set', file, 'orders', 'soon'])).code).toBe(2);
  await cli(['state', 'set', file, 'orders', '2024-03-31 02:15']);
  expect((await cli(['run', file, 'orders'])).stdout).toContain('1 row read, 1 unchanged');
  await cli(['state', 'reset', file, 'orders']);
  expect((await cli(['run', file])).stdout).toContain('2 rows read, 2 unchanged');
});

test('a mapping that fails does not stop the next', async () => {
  const { file, cli } = await setUp(
    PROJECT.replace(
      'mappings:',
      'mappings:\n  - { source: { connection: shop, table: order }, target: { connection: warehouse } }',
    ),
  );
  const { code, stdout } = await cli(['run', file, '--json']);
  const runs = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(code).toBe(1);
  expect(runs).toMatchObject([
    { mapping: 'shop.order-to-warehouse.order', status: 'failed', error: { code: 'not_found', retryable: false } },
    { mapping: 'orders', status: 'succeeded' },
  ]);
});

describe('bad input gives one line that names the cause, and changes nothing', () => {
  const PASSWORD = 'wr0ng-s3cret';
  const urlWith = (url, parts) => Object.assign(new URL(url), parts).href;

  test('in the file, the environment or the source', async () => {
    const { shop, file, cli, warehouse } = await setUp();
    await cli(['run', file]);
    await shop.query(`INSERT INTO orders VALUES (3, '2025-01-01')`);
    const closedPort = String(await freePort());
    const expectRefusal = async (args, env, code, message) => {
      const result = await cli(args, env);
      expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(message) });
      expect(result.stderr.trim().split('\n')).toHaveLength(1);
      expect(result.stderr).not.toMatch(/wr0ng|s3cret/);
    };
    await expectRefusal(['run', 'absent.yaml'], {}, 2, /absent.yaml: there is no such file/);
    await expectRefusal(['run', file, 'ordres'], {}, 2, /no mapping "ordres"; did you mean "orders"/);
    await expectRefusal(['run', file, '--fast'], {}, 2, /unknown option/);
    await expectRefusal(['run', file], { SHOP_URL: undefined }, 2, /millrace.yaml:3: .*SHOP_URL is not set/);
    for (const [SHOP_URL, message] of [
      [urlWith(shop.url, { password: PASSWORD }), /connection "shop": password authentication failed/],
      [urlWith(shop.url, { password: '' }), /connection "shop": the server needs a password/],
      [urlWith(shop.url, { password: PASSWORD, port: closedPort }), /connection "shop": .*ECONNREFUSED/],
      [urlWith(shop.url, { pathname: 'absent' }), /connection "shop": database "absent" does not exist/],
      [`postgres://me:wr0ng#s3cret@127.0.0.1:${closedPort}/shop`, /connection "shop": the url is not valid/],
    ]) {
      await expectRefusal(['run', file], { SHOP_URL }, 1, message);
    }
    await expectRefusal(['validate', file], { SHOP_URL: urlWith(shop.url, { password: PASSWORD }) }, 2, /"shop"/);
    await shop.query('ALTER TABLE orders RENAME TO order_');
    await expectRefusal(
      ['run', file],
      {},
      1,
      /connection "shop": table "orders" does not exist; did you mean "order_"/,
    );
    await expectRefusal(['validate', file], {}, 2, /table "orders" does not exist/);
    expect(
      await duckDbRows(warehouse, 'SELECT count(*), (SELECT max(watermark) FROM _millrace_state) FROM orders'),
    ).toEqual([['2', '2024-03-31 02:30:00.123456']]);
  });

  // A limit on file size fails a write as a full disk does, and needs no privilege.
  test.each([
    ['staging', 2000, /connection "shop": staging folder .* the disk is full/],
    ['the target', 12000, /connection "warehouse": .*File too large/],
  ])('when the disk of %s is full', async (_, blocks, message) => {
    const { shop, file, cli, env, warehouse, scratch } = await setUp();
    await shop.query('ALTER TABLE orders ADD note text');
    await cli(['run', file]);
    await shop.query(
      `INSERT INTO orders SELECT id, '2025-01-01', sha512(id::text::bytea) FROM generate_series(3, 200000) AS id`,
    );
    const limited = ['-c', `ulimit -f ${blocks}; exec "$@"`, 'sh', process.execPath, BIN, 'run', file];
    const { status, stderr } = spawnSync('sh', limited, { env: { ...env, PATH: process.env.PATH }, encoding: 'utf8' });
    expect({ status, lines: stderr.trim().split('\n') }).toEqual({
      status: 1,
      lines: [expect.stringMatching(message)],
    });
    expect(await duckDbRows(warehouse, 'SELECT count(*) FROM orders')).toEqual([['2']]);
    expect(await readdir(scratch)).toEqual([]);
    expect((await cli(['run', file])).stdout).toContain('199,998 rows read, 199,998 inserted');
  });
});

test('Ctrl-C cancels a run and cleans up, and after a kill the next run does', async () => {
  const { shop, file, env, cli, scratch, warehouse } = await setUp(GATED);
  const gate = await closeGate(shop);
  const interrupted = startMillrace(['run', file, '--json'], { env });
  await gate.reached();
  interrupted.signal('SIGINT');
  expect((await interrupted.exited).code).toBe(1);
  expect(interrupted.output()).toContain('"status":"cancelled"');
  expect(await readdir(scratch)).toEqual([]);
  await gate.deserted();

  const killed = startMillrace(['run', file], { env });
  await gate.reached();
  killed.signal('SIGKILL');
  await killed.exited;
  expect(await readdir(scratch)).not.toEqual([]);
  await gate.open();
  expect((await cli(['run', file])).stdout).toContain('2 rows read, 2 inserted');
  expect(await readdir(scratch)).toEqual([]);
  expect(await duckDbRows(warehouse, `SELECT 1 FROM duckdb_tables() WHERE table_name ~ '_millrace_w_.*'`)).toEqual([]);
});

test('a run waits for another process to let go of a DuckDB file', async () => {
  const { file, env, warehouse } = await setUp();
  const holder = await DuckDBInstance.create(warehouse);
  const run = startMillrace(['run', file], { env });
  await waitFor('the run to wait', () => run.output().includes(`(PID ${process.pid}); waiting`));
  holder.closeSync();
  expect((await run.exited).code).toBe(0);
  expect(await duckDbRows(warehouse, 'SELECT count(*) FROM orders')).toEqual([['2']]);
});

test('on a terminal, each partition has a line of its own until the summary', async () => {
  const { shop, file, env } = await setUp(GATED);
  const gate = await closeGate(shop);
  const asTerminal =
    '--import=data:text/javascript,Object.assign(process.stderr,{isTTY:true,columns:100,rows:40,hasColors:()=>false})';
  const run = startMillrace(['run', file], { env: { ...env, NODE_OPTIONS: asTerminal } });
  await waitFor('one partition to be loaded', () => /id mod 2 = 1 +1 rows.*loaded/.test(run.output()));
  expect(run.output()).toMatch(/id mod 2 = 0 +0 rows.*extracting/);
  await gate.open();
  await run.exited;
  expect(run.output()).toMatch(/orders: 2 rows read, 2 inserted in [\d.]+ s; watermark 2024-03-31 02:30:00.123456\n$/);
});

test('apply and trigger reach the server that serve has started in this folder', async () => {
  const { file, env } = await setUp();
  const target = await DATABASES.postgres();
  await writeFile(
    file,
    PROJECT.replace('type: duckdb, path: warehouse.duckdb', `type: postgres, url: "${target.url}"`),
  );
  const options = { cwd: await tempFolder(), env: { ...env, MILLRACE_PORT: String(await freePort()) } };
  expect(await millrace(['trigger', 'orders', '--token', 'x'], options)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot reach'),
  });
  const server = startMillrace(['serve'], options);
  await waitFor('the token', () => server.output().includes('API token'));

  expect(await millrace(['apply', file, '--token', 'wrong'], options)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('401'),
  });
  expect((await millrace(['apply', file], options)).stdout).toContain('mapping orders created');
  expect((await millrace(['trigger', 'absent'], options)).code).toBe(2);
  const { code, stdout } = await millrace(['trigger', 'orders', '--wait', '--json'], options);
  expect({ code, run: JSON.parse(stdout) }).toMatchObject({
    code: 0,
    run: { status: 'succeeded', rows: { inserted: 2 } },
  });

  await millrace(['state', 'reset', file, 'orders'], options);
  await target.sql('DELETE FROM orders; ALTER TABLE orders ADD CHECK (id < 2)');
  expect(await millrace(['trigger', 'orders', '--wait'], options)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('check constraint'),
  });
  await server.stop();
});
