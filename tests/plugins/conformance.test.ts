import { describe, expect, test } from 'vitest';
import { THOROUGH } from '#testing';
import { defineConnector, secret, z } from '#connector-api';
import { connectors } from '#connectors';
import { checkConformance, conformanceChecks } from '../../libs/conformance/src/index.js';
import { expectSqlConformance } from '../support/built-in-conformance.js';
import { DATABASES } from '../support/databases.js';

const COLUMNS = { id: 'bigint', note: 'text', amount: 'decimal(30,10)', ratio: 'double', changed: 'timestamptz' };
const TOKEN = 'open-sesame';

describe('a connector with a flaw', () => {
  /** It reads from a list in memory, through the flaw. */
  function suiteFor({ rows = (all) => all, identify = () => 'memory', token = secret(z.string()), ...rest }) {
    let stored = [];
    const table = { columns: COLUMNS, key: ['id'], cursor: 'changed', rows: (request) => rows(stored, request) };
    const source = { identify, tables: () => ({ t: table }) };
    const connector = defineConnector({ type: 'flawed', settings: z.object({ token }), source, ...rest });
    const store = (all) => void (stored = all);
    return [
      connector,
      { connection: { token: TOKEN }, table: 't', columns: COLUMNS, key: 'id', cursor: 'changed', rowCount: 30, store },
    ];
  }
  const each = (change) => ({ rows: (all) => all.map((row) => ({ ...row, ...change(row) })) });
  const onlyNewer = (all, { since }) =>
    all.filter(({ changed }) => !since || Date.parse(changed) > Date.parse(since) + 3_602_000);
  const basic = ({ token }) => Promise.reject(new Error(`refused: Basic ${btoa(`me:${token}`)}`));

  test.each([
    ['loses a row', { rows: (all) => all.slice(0, -1) }, 'every row once', /the row \d+ is missing/],
    ['repeats a row', { rows: (all) => [...all, all[3]] }, 'every row once', /is there 2 times/],
    [
      'rounds a value',
      each(({ amount }) => ({ amount: amount && Number(amount).toFixed(10) })),
      'every row once',
      /amount is "\S+" instead of/,
    ],
    [
      'takes empty text for NULL',
      each(({ note }) => ({ note: note || null })),
      'every row once',
      /note is null instead of ""/,
    ],
    [
      'skips a row at the watermark',
      { rows: onlyNewer },
      'each new row once',
      /after two rows were added, the row \d+ is missing/,
    ],
    ['does not mark a secret', { token: z.string() }, 'marks its secrets', /the API would show token/],
    [
      'names its source by a secret',
      { identify: ({ token }) => token },
      'keeps its secrets',
      /shows in the table's description/,
    ],
    ['encodes a secret in an error', { test: basic }, 'keeps its secrets', /shows in the error of a refused login/],
  ])('fails if it %s', async (_flaw, flaw, check, message) => {
    const { run } = conformanceChecks(...suiteFor(flaw)).find(({ name }) => name.includes(check));
    await expect(run()).rejects.toThrow(message);
  });

  test('fails with no test runner, in the checks that concern the flaw and in no other', async () => {
    await expect(checkConformance(...suiteFor({ token: z.string() }))).rejects.toThrow(
      /^connector "flawed" fails 1 of 8 checks:\n- marks its secrets/,
    );
  });
});

test('a role is not left unchecked for want of a fixture', () => {
  expect(() => conformanceChecks(connectors.duckdb, { store: () => undefined })).toThrow('the fixture needs "target"');
});

test.each(THOROUGH ? ['postgres', 'duckdb'] : ['postgres'])(
  'the built-in connector %s conforms, as a source and as a target',
  async (type) => expectSqlConformance(await DATABASES[type](), 'decimal(30,10)'),
);
