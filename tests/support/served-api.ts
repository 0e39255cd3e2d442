import { afterAll, beforeAll } from 'vitest';
import { tempFolder } from '#testing';
import { Cluster } from './cluster.js';
import { databaseForTest, type TestDatabase } from './gate.js';
import type { ServiceApi } from './service-api.js';

export interface ServedApi {
  cluster: Cluster;
  api: ServiceApi;
  url: string;
}

/** Starts `millrace serve` for the tests of a file, with metadata that they can reach. `prepare` gets it while empty. */
export function serveApi(prepare?: (metadata: TestDatabase) => Promise<unknown>): ServedApi {
  const served = {} as ServedApi;
  beforeAll(async () => {
    const cluster = (served.cluster = await Cluster.create());
    await prepare?.(cluster.metadata);
    const env = { MILLRACE_API_TOKEN: cluster.token, MILLRACE_DATA_DIR: await tempFolder() };
    ({ api: served.api, url: served.url } = await cluster.start('serve', env));
  });
  afterAll(() => served.cluster.destroy());
  return served;
}

/** Makes a database whose table `t` has the ids 1 and 2, and stores it as a connection of this name. */
export async function connectDatabase(api: ServiceApi, connection: string) {
  const database = await databaseForTest();
  await database.query('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)');
  await api.ok('PUT', `/connections/${connection}`, { type: 'postgres', url: database.url });
  return {
    database,
    /** Stores a mapping from `t` into a table that has the mapping's name. */
    store: (name: string, settings: object = {}) =>
      api.ok('PUT', `/mappings/${name}`, {
        source: { connection, table: 't' },
        target: { connection, table: name },
        ...settings,
      }),
    ids: async (table: string) => (await database.rows(`SELECT id FROM ${table} ORDER BY id`)).join(),
  };
}

export const INSERTS_NEW = { load: 'incremental_insert', incremental: { column: 'id' } };
