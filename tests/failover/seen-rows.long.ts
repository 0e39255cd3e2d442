import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { runLocally } from '#engine';
import type { Plan } from '#model';
import { openStaging } from '#staging';
import { tempFolder, waitFor } from '#testing';
import { after, REALLY_DELETING } from '../support/cdc.js';
import { ReplicatedServer } from '../support/servers/replicated-server.js';
import { TcpProxy } from '../support/tcp-proxy.js';
import { verify } from '../support/verify.js';
import { routeFrom, waitForSlotCopies } from './replicated-route.js';

const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)';
const ROWS = 'SELECT id, v FROM t ORDER BY id';

test.each(['postgres17', 'mysql', 'mariadb'] as const)(
  'a promoted %s that has the position, but not a later row that the run read, is not trusted',
  async (kind) => {
    const server = await ReplicatedServer.start(kind);
    const route = await routeFrom(server, TABLE);
    await route.run(REALLY_DELETING);
    if (kind === 'postgres17') await waitForSlotCopies(server, () => route.run(REALLY_DELETING));

    // A run that makes its table anew waits for the target between choosing its position and reading the rows.
    await route.source.sql('UPDATE t SET v = 1 WHERE id = 1');
    const toTarget = await TcpProxy.to(route.target.connection.url);
    const { mapping, connections } = route.definition(REALLY_DELETING);
    let plans = 0;
    const amendPlan = (plan: Plan): Plan => {
      if (plans++ === 0) toTarget.hold();
      return plan;
    };
    const running = runLocally(
      {
        mapping,
        options: { recreateTarget: true },
        connections: { ...connections, to: { type: 'postgres', url: toTarget.url } },
      },
      { connectors, staging: await openStaging(await tempFolder()), concurrency: 4, lockPatienceMs: 30_000 },
      { cancel: new AbortController().signal, amendPlan, onProgress: () => undefined, onRetry: () => undefined },
    );
    await waitFor('the plan', () => plans);
    await server.catchUp();
    server.cutOffReplica();
    await route.source.sql('UPDATE t SET v = 2 WHERE id = 1');
    toTarget.restore();
    expect([(await running).error, plans]).toEqual([null, 1]);
    expect((await route.target.sql(ROWS)).join(' ')).toBe('1,2 2,0');

    await server.promote();
    await after(route, 'UPDATE t SET v = 3 WHERE id = 2', REALLY_DELETING);
    expect((await route.target.sql(ROWS)).join(' ')).toBe('1,1 2,3');
  },
);

test.each(['postgres17', 'mariadb'] as const)(
  'a promoted %s that lacks a row which only a repair has read is not trusted',
  async (kind) => {
    const server = await ReplicatedServer.start(kind);
    const route = await routeFrom(server, TABLE);
    await route.run(REALLY_DELETING);
    if (kind === 'postgres17') await waitForSlotCopies(server, () => route.run(REALLY_DELETING));
    await server.catchUp();
    server.cutOffReplica();
    // The missing row calls for a repair, which then loads the changed one too.
    await route.target.sql('DELETE FROM t WHERE id = 2');
    await route.source.sql('UPDATE t SET v = 1 WHERE id = 1');
    expect(await verify(route, REALLY_DELETING, 'repair')).toMatchObject({ status: 'equal' });
    expect((await route.target.sql(ROWS)).join(' ')).toBe('1,1 2,0');

    await server.promote();
    await route.run(REALLY_DELETING);
    expect((await route.target.sql(ROWS)).join(' ')).toBe('1,0 2,0');
  },
);
