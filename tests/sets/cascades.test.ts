import { describe, expect, test } from 'vitest';
import { resetNamed } from '#engine';
import type { Run } from '#model';
import { REALLY_DELETING } from '../support/cdc.js';
import type { System } from '../support/databases.js';
import { Route } from '../support/route.js';
import { attemptAtomically, tablesOf } from '../support/table-sets.js';

/** Loads a parent and a child by `cdc`. Only the target has the foreign key. */
async function loadedFamily(to: System, reference: string): Promise<Route> {
  const route = await Route.between('postgres', to);
  const tables = (key: string): string =>
    `CREATE TABLE parent (id int PRIMARY KEY, code int UNIQUE); CREATE TABLE child (id int PRIMARY KEY, p int${key})`;
  await route.source.sql(
    `${tables('')}; INSERT INTO parent VALUES (1, 1), (2, 2); INSERT INTO child VALUES (10, 1), (20, 2)`,
  );
  await route.target.sql(tables(`, CONSTRAINT to_parent FOREIGN KEY (p) REFERENCES parent ${reference}`));
  return route;
}

const SWAP = 'UPDATE parent SET code = -code; UPDATE parent SET code = 3 + code';

const errorsOf = (runs: Run[]): string => runs.map(({ error }) => error?.message ?? '').join('');

const asWildcard = async (route: Route): Promise<string> =>
  errorsOf(Object.values(await route.attemptAll(REALLY_DELETING)));

const asWorkflow = async (route: Route, tables = ['parent', 'child'], postSql?: string): Promise<string> => {
  const mappings = tables.map((table) =>
    route.mapping({ ...REALLY_DELETING, name: table, source: { table }, target: { table }, postSql }),
  );
  return errorsOf(await attemptAtomically(route, mappings));
};

const children = async ({ target }: Route): Promise<string> =>
  (await target.sql('SELECT id, p FROM child ORDER BY id')).join(' ');

describe.each(['postgres', 'mysql'] as const)('a cascade in %s', (to) => {
  test.for([
    ['a wildcard', 'ON DELETE CASCADE', 'DELETE FROM parent WHERE id = 1', asWildcard],
    ['a workflow', 'ON DELETE SET NULL ON UPDATE CASCADE', 'UPDATE parent SET id = 3 WHERE id = 1', asWorkflow],
  ] as const)('does not reach an idle child of %s', async ([, actions, change, run]) => {
    const route = await loadedFamily(to, `(id) ${actions}`);
    expect(await run(route)).toBe('');
    await route.source.sql(change);
    expect(await run(route)).toContain('foreign key "to_parent"');
    expect(await children(route)).toBe('10,1 20,2');

    await route.source.sql('UPDATE child SET p = 2');
    expect(await run(route)).toBe('');
    await route.source.sql('DELETE FROM parent WHERE id = 3; INSERT INTO parent VALUES (4, 4)');
    expect(await run(route)).toBe('');
    expect(await children(route)).toBe('10,2 20,2');
  });

  test('does not reach a child that a workflow loads before or after the SQL of its parent', async () => {
    const route = await loadedFamily(to, '(id) ON DELETE CASCADE');
    expect(await asWorkflow(route)).toBe('');
    await route.source.sql('DELETE FROM parent WHERE id = 1');
    expect(await asWorkflow(route, ['parent', 'child'], 'SELECT 1')).toContain('foreign key "to_parent"');
    expect(await asWorkflow(route, ['child', 'parent'], 'SELECT 1')).toContain('foreign key "to_parent"');
    expect(await children(route)).toBe('10,1 20,2');
  });

  test.for([
    ['CASCADE', SWAP],
    ['SET NULL', SWAP],
    [
      'CASCADE',
      'UPDATE parent SET id = 3, code = 3 WHERE id = 1; UPDATE parent SET code = 1 WHERE id = 2; INSERT INTO parent VALUES (4, 2); UPDATE child SET id = 21 WHERE id = 20',
    ],
  ] as const)(
    'ON UPDATE %s does not change the children of a unique value that moves (%#)',
    async ([action, change]) => {
      const route = await loadedFamily(to, `(code) ON UPDATE ${action}`);
      expect(await asWildcard(route)).toBe('');
      await route.source.sql(change);
      expect(await asWildcard(route)).toMatch(/foreign key "to_parent".*state reset" on mapping "m.child"/);
      await route.source.sql('INSERT INTO child VALUES (30, 1)');
      expect(await asWildcard(route)).toContain('foreign key "to_parent"');
      expect(await children(route)).toBe('10,1 20,2');

      await resetNamed(await tablesOf(route, REALLY_DELETING), route.connections, 'm.child');
      expect(await asWildcard(route)).toBe('');
      expect(await children(route)).toMatch(/^10,1 2[01],2 30,1$/);
    },
  );
});

test.for(['postgres', 'mysql'] as const)('a flagged row that holds a unique value in %s names onDelete', async (to) => {
  const route = await loadedFamily(to, '(id)');
  await route.attemptAll({ load: 'cdc' });
  await route.source.sql('UPDATE parent SET id = 3 WHERE id = 1; UPDATE child SET p = 3 WHERE p = 1');
  expect(errorsOf(Object.values(await route.attemptAll({ load: 'cdc' })))).toContain('options.onDelete: delete');
  expect(await asWildcard(route)).toBe('');
  expect((await route.target.sql('SELECT id, code FROM parent ORDER BY id')).join(' ')).toBe('2,2 3,1');
  expect(await children(route)).toBe('10,3 20,2');
});

test('a cascade within one table or round a cycle leaves the values of the source', async () => {
  const route = await Route.between('postgres', 'postgres');
  const references = { a: 'b', b: 'a', own: 'own' };
  for (const table of Object.keys(references)) {
    const create = `CREATE TABLE ${table} (id int PRIMARY KEY, code int UNIQUE, p int)`;
    await route.source.sql(`${create}; INSERT INTO ${table} VALUES (1, 1, NULL), (2, 2, 1), (3, 3, 2)`);
    await route.target.sql(create);
  }
  for (const [child, parent] of Object.entries(references))
    await route.target.sql(`ALTER TABLE ${child} ADD FOREIGN KEY (p) REFERENCES ${parent} (code) ON UPDATE CASCADE`);
  expect(await asWildcard(route)).toBe('');
  for (const table of Object.keys(references))
    await route.source.sql(
      `UPDATE ${table} SET code = -code WHERE id < 3; UPDATE ${table} SET code = 3 + code WHERE id < 3`,
    );
  expect(await asWildcard(route)).toMatch(/(?=.*"[ab]_p_fkey").*"own_p_fkey"/);

  await resetNamed([route.mapping({ source: { table: '*' }, target: { table: '{table}' } })], route.connections, 'm');
  expect(await asWildcard(route)).toBe('');
  for (const table of Object.keys(references))
    expect((await route.target.sql(`SELECT id, code, p FROM ${table} ORDER BY id`)).join(' ')).toBe('1,2, 2,1,1 3,3,2');
});
