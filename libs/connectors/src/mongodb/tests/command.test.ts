import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort, millrace, startMillrace, tempFolder, THOROUGH, waitFor } from '#testing';
import { useMongodb } from '../../../../../tests/support/mongodb.js';
import { CDC, fromDocuments, numbered, shown } from './routes.js';

describe.runIf(THOROUGH)('the command', () => {
  const database = useMongodb();

  async function project() {
    const { route, t } = await fromDocuments(
      database(),
      numbered(2, (_id) => ({ _id, v: 'a' })),
    );
    const cwd = await tempFolder();
    const mapping = { name: 'm', source: { connection: 'from', table: 't' }, target: { connection: 'to' }, ...CDC };
    const file = join(cwd, 'millrace.json');
    await writeFile(file, JSON.stringify({ connections: route.configs, mappings: [{ ...mapping, follow: true }] }));
    const becomes = (rows) => expect.poll(() => shown(route).catch(String), { timeout: 60_000 }).toBe(rows);
    const expectFollowing = async (process) => {
      onTestFinished(() => process.stop());
      await becomes('0a 1a');
      await t.bulkWrite([{ deleteOne: { filter: { _id: 0 } } }, { insertOne: { _id: 2, v: 'b' } }]);
      await becomes('1a 2b');
      await process.stop();
      expect((await process.exited).code, process.output()).toBe(0);
    };
    return { route, cwd, file, expectFollowing };
  }

  test('run follows a collection', async () => {
    const { file, expectFollowing } = await project();
    await expectFollowing(startMillrace(['run', file, '--follow']));
  });

  test('copy follows a database', async () => {
    const { route, expectFollowing } = await project();
    await expectFollowing(startMillrace(['copy', route.source.url, route.target.url, '--follow']));
  });

  test('serve follows a collection', async () => {
    const { cwd, file, expectFollowing } = await project();
    const options = { cwd, env: { MILLRACE_PORT: String(await freePort()) } };
    const server = startMillrace(['serve'], options);
    await waitFor('the token', () => server.output().includes('API token'));
    expect((await millrace(['apply', file], options)).code).toBe(0);
    await expectFollowing(server);
  });

  test('doctor checks a database and its mapping', async () => {
    const { code, stdout } = await millrace(['doctor', (await project()).file, 'from']);
    expect(code).toBe(0);
    expect(stdout).toMatch(/✓ logs in: MongoDB 8.*✓ lists tables: 1 found.*✓ has what the mapping "m" needs/s);
  });
});
