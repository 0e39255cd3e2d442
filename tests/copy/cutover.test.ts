import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { verifyMapping } from '#engine';
import { selectMappings } from '#project';
import { millrace, startMillrace, waitFor, THOROUGH } from '#testing';
import { DATABASES } from '../support/databases.js';
import { copy, cutover, FEEDS, prepare, SHOP, shopRows } from './copying.js';

async function databases() {
  const [shop, target] = [await DATABASES.postgres(), await DATABASES.postgres()];
  await shop.sql(`${SHOP}; CREATE TABLE events (id serial PRIMARY KEY)`);
  return { shop, target };
}

test.runIf(THOROUGH)(
  'beside a follower, a cutover is refused while writes go on, and succeeds once they have stopped',
  async () => {
    const { shop, target } = await databases();
    const follower = startMillrace(['copy', shop.url, target.url, '--follow']);
    await waitFor('the follower', () => follower.output().includes('following'));
    expect(follower.output()).toMatch(/no primary key.*public.visits/);
    let isWriting = true;
    const writing = (async () => {
      while (isWriting) await shop.sql('INSERT INTO events DEFAULT VALUES').then(() => sleep(300));
    })();
    const refused = await cutover(shop.url, target.url, { quietMs: undefined }).finally(() => (isWriting = false));
    await writing;
    expect(refused).toMatchObject({ status: 'writing', changing: ['copy.public.events'], cutOverAt: null });
    expect((await shop.sql(FEEDS)).flat()).toContainEqual(expect.stringMatching(/^millrace_copy_/));

    // The application has used a value that no row has.
    const [[last] = []] = await shop.sql("DELETE FROM orders WHERE id = 1; SELECT nextval('events_id_seq')");
    expect(await millrace(['copy', shop.url, target.url, '--cutover'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/✓ public.orders: equal.*is dropped/s),
    });
    expect(await shopRows(target.sql)).toEqual(await shopRows(shop.sql));
    expect(await target.sql('INSERT INTO events DEFAULT VALUES RETURNING id - 1')).toEqual([[last]]);
    expect(await follower.exited).toMatchObject({ code: 0 });
    expect(follower.output()).toContain('it has been cut over');
    await waitFor("the end of the follower's sessions", async () => (await shop.sql(FEEDS)).length === 0);

    // Nothing may undo the application's first write.
    expect(await cutover(shop.url, target.url)).toMatchObject({
      status: 'different',
      wasCutOverBefore: true,
      runs: [],
    });
    await expect(copy(shop.url, target.url)).rejects.toThrow('were cut over');
    expect(await target.sql('SELECT max(id) - 1 FROM events')).toEqual([[last]]);
    await copy(shop.url, target.url, { replace: true });
    expect(await target.sql('SELECT count(*) FROM events')).toEqual(await shop.sql('SELECT count(*) FROM events'));
  },
);

test('after a stopped follower, a row that differs keeps the slot until it is repaired', async () => {
  const { shop, target } = await databases();
  await shop.sql("INSERT INTO customers SELECT n, 'x' FROM generate_series(3, 500) n");
  await copy(shop.url, target.url);
  expect((await copy(shop.url, target.url, { follow: true })).customers?.rows.read).toBe(0);
  await shop.sql("UPDATE orders SET total = 5; UPDATE visits SET page = 'cart'");
  await target.sql("UPDATE customers SET name = 'edited' WHERE id = 250");
  expect(await cutover(shop.url, target.url)).toMatchObject({ status: 'different', droppedSlots: [] });
  expect(await shop.sql(FEEDS)).not.toEqual([]);

  expect(await cutover(shop.url, target.url, { repair: true })).toMatchObject({ status: 'equal' });
  expect(await shopRows(target.sql)).toEqual(await shopRows(shop.sql));
  expect(await cutover(shop.url, target.url)).toMatchObject({ status: 'equal', wasCutOverBefore: true });
  expect(await shop.sql(FEEDS)).toEqual([]);
});

test('generated columns are compared too, and do not hinder a repair', async () => {
  const [shop, target] = [await DATABASES.postgres(), await DATABASES.postgres()];
  await shop.sql(`CREATE TABLE prices (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net * 2) STORED);
    INSERT INTO prices SELECT n, n FROM generate_series(1, 500) n`);
  await copy(shop.url, target.url, { follow: true });
  await target.sql('ALTER TABLE prices ALTER gross SET EXPRESSION AS (net * 3)');
  expect(await cutover(shop.url, target.url)).toMatchObject({
    status: 'different',
    verifications: [
      { rows: { different: 500 }, notCompared: [], warnings: [expect.stringMatching(/generates.*gross/)] },
    ],
  });
  await target.sql(
    'ALTER TABLE prices ALTER gross SET EXPRESSION AS (net * 2); UPDATE prices SET net = 0 WHERE id = 7',
  );
  expect(await cutover(shop.url, target.url, { repair: true })).toMatchObject({ status: 'equal' });
  expect(await target.sql('SELECT gross FROM prices WHERE id = 7')).toEqual([['14']]);
});

test('a repair leaves alone what the application has written since the cutover', async () => {
  const [shop, target] = [await DATABASES.postgres(), await DATABASES.postgres()];
  await shop.sql(
    "CREATE TABLE notes (id int PRIMARY KEY, note text); INSERT INTO notes SELECT n, 'old' FROM generate_series(1, 9) n",
  );
  await copy(shop.url, target.url);
  const { project } = await prepare(shop.url, target.url);
  expect(await cutover(shop.url, target.url)).toMatchObject({ status: 'equal' });
  await target.sql("UPDATE notes SET note = 'edited' WHERE id = 1; INSERT INTO notes VALUES (10, 'new')");
  const { connections, connectors } = project;
  const [mapping] = await selectMappings(project, ['copy']);
  const options = { connectors, repair: true, cancel: new AbortController().signal };
  expect((await verifyMapping({ mapping, connections }, options)).error?.message).toMatch(/cannot repair.*cut over/);
  expect(await target.sql("SELECT note FROM notes WHERE note <> 'old' ORDER BY id")).toEqual([['edited'], ['new']]);
});

test('after a plain copy, a write to a table that has been compared already is still noticed', async () => {
  const { shop, target } = await databases();
  await copy(shop.url, target.url);
  let write: Promise<unknown> | undefined;
  const onVerified = ({ mapping }) => void (mapping.endsWith('visits') && (write = shop.sql('DELETE FROM visits')));
  expect(await cutover(shop.url, target.url, { onVerified, quietMs: undefined })).toMatchObject({
    status: 'writing',
    changing: ['copy.public.visits'],
  });
  await write;
});
