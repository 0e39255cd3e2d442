import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort, millrace, startMillrace, waitFor, THOROUGH } from '#testing';
import { startHelpdesk } from '../../examples/plugin/stand-in.mjs';
import { duckDbRows } from '../support/databases.js';
import { CHECKOUT, installedPackage, run } from './installed-package.js';

const INSTALL_TIMEOUT_MS = 600_000;

/** Each line that the compiler must refuse says so, and fails the check if it does not. */
const TYPED_PROGRAM = `
  import { plan, type Preview, verify } from 'millrace';
  import { conformanceChecks } from 'millrace/conformance';
  import { defineConnector, secret, z } from 'millrace/connector';

  const acme = defineConnector({
    type: 'acme',
    settings: z.object({ account: z.string(), token: secret(z.string()) }),
    source: {
      identify: (config) => config.account,
      // @ts-expect-error
      tables: (config) => config.acount,
    },
  });
  const shop = { type: 'postgres', host: 'db' } as const;
  const mappings = [{ source: { connection: 'a', table: 't' }, target: { connection: 'shop' } }];
  export const previews: Preview[] = await plan('millrace.yaml', { names: ['orders'] });
  await plan({ plugins: [acme], connections: { shop, a: { type: 'acme', account: 'x', token: 'y' } }, mappings });
  await plan({ plugins: ['some-package'], connections: { a: { type: 'other', anything: 1 } } });
  // @ts-expect-error
  await plan({ plugins: [acme], connections: { a: { type: 'acme', account: 'x' } } });
  // @ts-expect-error
  await plan({ connections: { shop: { type: 'postgres', port: '5432' } } });
  // @ts-expect-error
  await verify({ connections: { shop }, mappings: [{ ...mappings[0], load: 'sideways' }] });
  // @ts-expect-error
  export const wrong: number[] = (await verify('millrace.yaml')).map(({ status }) => status);
  conformanceChecks(acme, { connection: {}, table: 't', columns: { id: 'bigint' }, key: 'id' });
`;

test('the demo shows a first load, a change and an incremental run', async () => {
  const output = await run(CHECKOUT, 'npm', 'run', 'demo');
  expect(output).toMatch(/orders: 3 rows read, 3 inserted[^]*orders: 2 rows read, 1 inserted, 1 updated/);
  expect(output).toMatch(/4 +00420 +6 +open +2024-05-02 11:30:00.654321/);
});

describe('the installed package', () => {
  let folder;
  let bin;
  beforeAll(async () => {
    folder = await installedPackage();
    bin = join(folder, 'node_modules/.bin/millrace');
  }, INSTALL_TIMEOUT_MS);

  test('runs and serves', async () => {
    await run(folder, bin, 'run', 'millrace.yaml');

    await cp(join(folder, 'orders-next-day.csv'), join(folder, 'incoming/orders.csv'));
    const port = await freePort();
    const server = startMillrace(['serve'], {
      bin,
      cwd: folder,
      env: { MILLRACE_PORT: String(port), MILLRACE_FILE_ROOTS: '' },
    });
    await waitFor('the token', () => server.output().includes('API token'));
    const at = `--server=http://127.0.0.1:${port}`;
    await run(folder, bin, 'apply', 'millrace.yaml', at);
    expect(await run(folder, bin, 'trigger', 'orders', '--wait', at)).toContain('2 rows read, 1 inserted, 1 updated');
    expect((await fetch(`http://127.0.0.1:${port}/docs`)).status).toBe(200);
    const [, script] = /src="(.+?)"/.exec(await (await fetch(`http://127.0.0.1:${port}/`)).text());
    expect((await fetch(`http://127.0.0.1:${port}${script}`, { method: 'HEAD' })).status).toBe(200);
    await server.stop();
    expect((await server.exited).code).toBe(0);
    expect(await duckDbRows(join(folder, 'warehouse.duckdb'), 'SELECT count(*) FROM orders')).toEqual([['4']]);
  });

  test('loads with the example of a plugin, and plans and verifies as a library just as the command does', async () => {
    const desk = await startHelpdesk('a-token');
    onTestFinished(desk.stop);
    const ticket = { id: '9007199254740993', subject: 'Lid', refund: '123456789012345678.91', fields: '{}' };
    desk.tickets = [{ ...ticket, updated_at: '2024-05-01 09:00:00+00' }];
    const env = { HELPDESK_URL: desk.url, HELPDESK_TOKEN: 'a-token' };
    expect(await millrace(['run', 'plugin/millrace.yaml'], { bin, cwd: folder, env })).toMatchObject({ code: 0 });
    expect(await duckDbRows(join(folder, 'plugin/warehouse.duckdb'), 'SELECT id, refund FROM tickets')).toEqual([
      [ticket.id, ticket.refund],
    ]);
    expect((await readFile(join(folder, 'plugin/helpdesk.mjs'), 'utf8')).split('\n').length).toBeLessThan(100);

    const program = `
      import { plan, run, verify } from 'millrace';
      const options = { names: ['orders'] };
      await run('millrace.yaml', options);
      const [[{ load, target }], [verified]] = [await plan('millrace.yaml', options), await verify('millrace.yaml', options)];
      console.log(JSON.stringify([load, target, verified]));`;
    const [load, target, verified] = JSON.parse(
      await run(folder, process.execPath, '--input-type=module', '-e', program),
    );
    const printed = async (command) => JSON.parse(await run(folder, bin, command, 'millrace.yaml', 'orders', '--json'));
    expect(await printed('plan')).toMatchObject({ load, target });
    expect(await printed('verify')).toEqual(verified);
  });

  test('names the command that installs a driver which it lacks', async () => {
    const connections = {
      a: { type: 'sqlserver', host: '127.0.0.1' },
      b: { type: 'oracle', host: '127.0.0.1', database: 'x' },
      c: { type: 'snowflake', account: 'x', endpoint: 'http://127.0.0.1:1', user: 'x', password: 'secret' },
    };
    await writeFile(join(folder, 'drivers.json'), JSON.stringify({ connections, mappings: [] }));
    const { stderr } = await millrace(['validate', 'drivers.json'], { bin, cwd: folder });
    expect(stderr.match(/(?<="npm install )[\w-]+/g)).toEqual(['mssql', 'oracledb', 'snowflake-sdk']);
  });

  test.runIf(THOROUGH)('has a conformance suite, which the example passes with no test runner', async () => {
    expect((await run(folder, process.execPath, 'plugin/conformance.mjs')).match(/^ok: /gm)).toHaveLength(8);
  });

  test.runIf(THOROUGH)('has types that a strict project can check with no @types installed', async () => {
    const compilerOptions = {
      strict: true,
      module: 'nodenext',
      target: 'es2022',
      types: [],
      noEmit: true,
      checkJs: true,
    };
    const files = ['program.ts', 'plugin/helpdesk.mjs'];
    await writeFile(join(folder, 'program.ts'), TYPED_PROGRAM);
    await writeFile(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
    expect(await run(folder, process.execPath, join(CHECKOUT, 'node_modules/typescript/bin/tsc'))).toBe('');
  });
});
