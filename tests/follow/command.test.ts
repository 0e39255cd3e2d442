import { expect, test } from 'vitest';
import { startMillrace, waitFor } from '#testing';
import { projectFolder } from '../support/project-folder.js';

const ORDERS = {
  name: 'orders',
  source: { connection: 'shop', table: 'orders' },
  target: { connection: 'warehouse' },
  load: 'cdc',
  columns: [{ name: 'card', mask: { method: 'redact' } }],
};

test('run --follow prints its status, and at SIGTERM commits what the source has and exits with 0', async () => {
  const sql = "CREATE TABLE orders (id int PRIMARY KEY, card text); INSERT INTO orders VALUES (1, 'a')";
  const { shop, file, env, warehouse, cli } = await projectFolder(sql, [ORDERS]);
  const following = startMillrace(['run', file, '--follow', '--json'], { env });
  const reading = 'SELECT 1 FROM pg_replication_slots WHERE temporary AND database = current_database()';
  await waitFor('the stream', async () => (await shop.rows(reading)).length > 0);
  await shop.query("INSERT INTO orders VALUES (2, 'b')");
  following.signal('SIGTERM');
  expect(await following.exited).toMatchObject({ code: 0 });
  expect(await warehouse('SELECT id, card FROM orders ORDER BY id')).toEqual([
    ['1', '***'],
    ['2', '***'],
  ]);
  const last = JSON.parse(following.output().trim().split('\n').at(-1));
  expect(last).toMatchObject({ mapping: 'orders', state: 'following', batches: 1, rows: { inserted: 2 }, errors: [] });

  await shop.query('ALTER TABLE orders RENAME TO gone');
  expect(await cli('run', '--follow')).toMatchObject({ code: 1, stderr: expect.stringContaining('"orders"') });
  expect(await cli('run', '--follow', '--truncate-target')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('are for one run'),
  });
});
