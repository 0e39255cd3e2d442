import { generateKeyPairSync, verify } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectors } from '#connectors';
import { Connections } from '#engine';
import { hideSecrets } from '#model';
import { formatRow } from '#staging';
import { canParseSql, freePort, tempFolder, unparsed, THOROUGH } from '#testing';
import { connectionSchema } from '../../../../../tests/support/connection-schema.js';
import { snowflakeDialect } from '../dialect.js';
import { SnowflakeWriter } from '../writer.js';
import { DATABASES } from '../../../../../tests/support/databases.js';
import { generatedStatements } from '../../../../../tests/support/generated-statements.js';
import { Route } from '../../../../../tests/support/route.js';
import { resultOf, snowflakeServer } from './snowflake-server.js';

vi.stubEnv('SNOWFLAKE_DISABLE_PLATFORM_DETECTION', 'true');
for (const name of ['http_proxy', 'https_proxy', 'HTTP_PROXY', 'HTTPS_PROXY']) vi.stubEnv(name, undefined);

const canParse = await canParseSql();
const { publicKey, privateKey } = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem', cipher: 'aes-256-cbc', passphrase: 'hunter2' },
});
const url = 'snowflake://etl@org-account/SHOP/PUBLIC?warehouse=LOADING&role=LOADER';
const configOf = ({ endpoint }) => ({ type: 'snowflake', url, endpoint, privateKey, passphrase: 'hunter2' });
const texts = (...rows) => resultOf(Object.fromEntries(rows[0].map((_, index) => [`c${index}`, 'text'])), rows);

function login({ TOKEN = '' }, query) {
  const [header, claims, signature = ''] = TOKEN.split('.');
  return (
    verify('sha256', Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, 'base64url')) &&
    JSON.parse(atob(claims)).sub === 'ORG-ACCOUNT.ETL' &&
    String(['warehouse', 'roleName', 'databaseName', 'schemaName'].map((name) => query.get(name))) ===
      'LOADING,LOADER,SHOP,PUBLIC'
  );
}

test.runIf(THOROUGH && canParse)('every statement is Snowflake to an independent parser', async () => {
  const statements = await generatedStatements(snowflakeDialect, connectors.snowflake.target.capabilities);
  expect(statements.some((sql) => sql.startsWith('MERGE INTO "main"."copy"'))).toBe(true);
  expect(statements.filter((sql) => /\bOR (NOT )?EXISTS/.test(sql))).toEqual([]);
  // A correlated subquery whose OR refers to the outer query may be refused with error 002031.
  expect(statements.filter((sql) => /EXISTS \(SELECT 1 FROM \S+ t WHERE .*(DISTINCT FROM| OR )/.test(sql))).toEqual([]);
  expect(await unparsed('snowflake', statements)).toEqual([]);
});

test('the SDK logs in with a key pair and sends no telemetry, and faults are explained without a secret', async () => {
  let fault;
  const server = await snowflakeServer({ login, statement: () => fault ?? texts(['SHOP', 'PUBLIC']) });
  const good = configOf(server);
  const connections = new Connections(connectors, {
    good,
    stranger: { ...good, user: 'stranger' },
    locked: { ...good, passphrase: 'hunter3' },
    closed: { ...good, endpoint: `http://127.0.0.1:${await freePort()}` },
  });
  await connections.test('good');
  expect([...new Set(server.paths)]).toEqual(['/session/v1/login-request', '/queries/v1/query-request', '/session']);

  const faultOf = (name) => connections.test(name).then(undefined, ({ code, message }) => `${code} ${message}`);
  expect(await faultOf('stranger')).toBe('login_refused connection "stranger": JWT token is invalid.');
  expect(await faultOf('locked')).toMatch(/^invalid_config connection "locked": .*"passphrase" does not open it$/);
  expect(await faultOf('closed')).toMatch(/^connection_failed connection "closed": .*ECONNREFUSED/);
  for (const [code, sqlState, ours] of [
    ['000625', '57014', 'conflict'],
    ['100038', '22018', 'bad_value'],
    ['003001', '42501', 'permission_denied'],
    ['001003', '42000', 'database_error'],
  ]) {
    fault = { code, sqlState, message: 'no' };
    expect(await faultOf('good')).toBe(`${ours} connection "good": no`);
  }
  const endpoints = [good.endpoint, 'https://a.privatelink.snowflakecomputing.com', 'https://example.com'];
  const accepted = endpoints.map((endpoint) => connectionSchema.safeParse({ ...good, endpoint }).success);
  expect(accepted).toEqual([true, true, false]);
  expect(JSON.stringify(hideSecrets(connectionSchema, good))).not.toMatch(/hunter2|PRIVATE KEY/);
});

test('partitions read one instant, with every digit, and NULL is not the text NULL', async () => {
  const instant = '2024-05-01 10:00:00.123456789+00:00';
  const described = { name: 'text', type: 'text', 'null?': 'text' };
  const replies = [
    [/current_database/, texts(['SHOP', 'PUBLIC'])],
    [/information_schema.tables/, texts(['T'])],
    [
      /^DESCRIBE/,
      resultOf(described, [
        ['ID', 'NUMBER(38,0)', 'N'],
        ['V', "VARCHAR(9) COLLATE 'en-ci'", 'Y'],
        ['F', 'FLOAT', 'Y'],
      ]),
    ],
    [/current_timestamp/, texts([instant])],
    [
      / END = 0$/,
      resultOf({ id: 'fixed', v: 'text', f: 'text' }, [['9007199254740994123', 'NULL', '1.0000000000000001E-1']]),
    ],
    [/, 2\) = 1$/, resultOf({ id: 'fixed', v: 'text', f: 'text' }, [['1', null, null]])],
  ];
  const server = await snowflakeServer({ login, statement: (sql) => replies.find(([asks]) => asks.test(sql))?.[1] });
  const route = new Route({ connection: configOf(server) }, await DATABASES.duckdb());
  expect((await route.run({ extractors: 2, split: { column: 'id' } })).warnings).toEqual([]);
  expect(await route.target.sql('SELECT id, v, f FROM t ORDER BY id')).toEqual([
    ['1', null, null],
    ['9007199254740994123', 'NULL', '0.1'],
  ]);
  const reads = server.statements.filter((sql) => sql.includes('mod('));
  expect(reads.map((sql) => sql.includes(`"T" AT(TIMESTAMP => CAST('${instant}'`))).toEqual([true, true]);
  if (canParse) expect(await unparsed('snowflake', server.statements)).toEqual([]);
});

test('the SDK puts chunks in the stage that COPY then names', async () => {
  const location = await tempFolder();
  const server = await snowflakeServer({
    login,
    statement(sql) {
      if (sql.startsWith('COPY'))
        return resultOf({ file: 'text', rows_loaded: 'fixed' }, [
          ['0', '1'],
          ['1', '1'],
        ]);
      const [, files] = /^PUT 'file:\/\/(.*?)'/.exec(sql) ?? [];
      const stageInfo = { locationType: 'LOCAL_FS', location };
      return (
        files && {
          command: 'UPLOAD',
          src_locations: [files],
          stageInfo,
          autoCompress: true,
          sourceCompression: 'auto_detect',
          parallel: 4,
          overwrite: true,
        }
      );
    },
  });
  const chunkColumns = ['text', 'binary', 'double'].map((type) => snowflakeDialect.declaredAs(type, type));
  const chunks = [
    ['NULL', '\\x00ff', '-Infinity'],
    ['a"\n', null, null],
  ].map((row) => ({
    open: () => Readable.from([Buffer.from(formatRow(row))]),
  }));
  const writer = await new SnowflakeWriter(configOf(server)).open();
  const work = { name: '"S"."_millrace_w_1"', input: { workTable: '_millrace_w_1' }, chunkColumns };
  await expect(writer.execute(`put 'file://${location}/*' @~`)).rejects.toMatchObject({ code: 'permission_denied' });
  onTestFinished(() => writer.close());
  expect(await writer.copyAll(work, chunks)).toBe(2);

  const [put, copy] = server.statements.slice(-2);
  const [, stage, none] = /FROM ('@"S"\.%"_millrace_w_1"\/[\w-]+\/').*NULL_IF = \('(\w+)'\)/.exec(copy);
  expect(put).toContain(stage);
  const staged = await Promise.all((await readdir(location)).sort().map((name) => readFile(join(location, name))));
  expect(staged.flatMap((file) => parse(gunzipSync(file)))).toEqual([
    ['NULL', '00ff', '-inf'],
    ['a"\n', none, none],
  ]);
  if (canParse) expect(await unparsed('snowflake', [copy])).toEqual([]);

  await writer.copyAll(work, Array(64).fill(chunks[0]));
  expect(await readdir(location)).toHaveLength(8);
  // This is the SDK's result if a file fails before its upload has begun, which a local stage cannot bring about.
  vi.spyOn(writer, 'records').mockResolvedValueOnce([{ status: null, message: 'Error: EMFILE' }]);
  await expect(writer.copyAll(work, chunks)).rejects.toMatchObject({ code: 'connection_failed' });
});
