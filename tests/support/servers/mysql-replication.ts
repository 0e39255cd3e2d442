import { randomBytes, randomInt } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { asMysql } from '../as-mysql.js';
import { createMysql, mysqlRows } from '../harness/create-mysql.js';
import { runToSuccess } from '../harness/watched-process.js';
import { servers } from './definitions.js';
import { installMariadb, mariadbProgram } from './mariadb.js';
import type { Replication } from './replication.js';
import type { Defer, ServerProgram } from './server-definition.js';
import { type Installer, prepareServer, type ServerProcess } from './server-process.js';
import { fromConda } from './start-from-conda.js';

const CATCH_UP_SECONDS = 60;
const SETTINGS = [
  // A commit then survives the end of the process, though still not that of the machine.
  '--innodb-flush-log-at-trx-commit=2',
  '--innodb-use-native-aio=OFF',
  '--relay-log=relay',
];

/** What differs between MySQL and MariaDB. */
interface Flavour {
  program(): Promise<ServerProgram>;
  install: Installer;
  settings: string[];
  /** The statements that start replication from this address. */
  replicate(link: URL): string;
  /** The variable that holds the server's GTIDs, and the function that waits for them on a replica. */
  executed: string;
  waitFunction: string;
}

function replicationOf(flavour: Flavour): Replication {
  async function prepare(password: string, defer: Defer, { isCopy = false } = {}): Promise<ServerProcess> {
    const usualProgram = await flavour.program();
    const settings = [...SETTINGS, ...flavour.settings, `--server-id=${randomInt(1, 2 ** 30)}`];
    const launch: ServerProgram['launch'] = (place) => {
      const usual = usualProgram.launch(place);
      const [program, args] = usual.serve;
      return { ...usual, initialize: isCopy ? undefined : usual.initialize, serve: [program, [...args, ...settings]] };
    };
    return prepareServer({ ...usualProgram, launch }, flavour.install, password, defer);
  }

  return {
    shutdownSignal: 'SIGTERM',
    async startPrimary(defer) {
      const primary = await prepare(randomBytes(16).toString('hex'), defer);
      await primary.start();
      return primary;
    },
    async startReplica(primary, linkUrl, defer) {
      const link = new URL(linkUrl);
      const replica = await prepare(link.password, defer, { isCopy: true });
      // The files of a frozen server are like a snapshot of its disk, from which the copy recovers as from a crash.
      primary.signal('SIGSTOP');
      await runToSuccess('cp', ['-R', join(primary.folder, 'data'), replica.folder]).finally(() =>
        primary.signal('SIGCONT'),
      );
      // This file holds MySQL's server_uuid.
      await rm(join(replica.folder, 'data/auto.cnf'), { force: true });
      await replica.start();
      await mysqlRows(replica.url, flavour.replicate(link));
      return replica;
    },
    async catchUp(primaryUrl, replicaUrl) {
      const [[gtids]] = await mysqlRows(primaryUrl, `SELECT @@GLOBAL.${flavour.executed}`);
      const [[outcome]] = await mysqlRows(
        replicaUrl,
        `SELECT ${flavour.waitFunction}('${gtids}', ${CATCH_UP_SECONDS})`,
      );
      if (outcome === '0') return;
      const status = await mysqlRows(replicaUrl, 'SHOW REPLICA STATUS');
      throw new Error(`The replica did not reach ${gtids}: ${status.join()}`);
    },
    async promote(replicaUrl) {
      await mysqlRows(replicaUrl, 'STOP REPLICA; RESET REPLICA ALL');
    },
    async createDatabase(server) {
      const database = await createMysql(server);
      const { url } = database;
      return { connection: { type: 'mysql', url }, url, sql: (sql) => database.rows(asMysql(sql)) };
    },
  };
}

export const mysqlReplication: Replication = replicationOf({
  program: () => Promise.resolve(servers.mysql),
  install: fromConda(servers.mysql.condaPackage),
  settings: ['--gtid-mode=ON', '--enforce-gtid-consistency=ON', '--innodb-redo-log-capacity=16M'],
  replicate: ({ port, password }) =>
    `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${port}, SOURCE_USER = 'root',
       SOURCE_PASSWORD = '${password}', SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1,
       SOURCE_RETRY_COUNT = 100000, GET_SOURCE_PUBLIC_KEY = 1;
     START REPLICA`,
  executed: 'gtid_executed',
  waitFunction: 'WAIT_FOR_EXECUTED_GTID_SET',
});

export const mariadbReplication: Replication = replicationOf({
  program: mariadbProgram,
  install: installMariadb,
  settings: ['--log-slave-updates'],
  replicate: ({ port, password }) =>
    `SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos;
     CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${port}, MASTER_USER = 'root',
       MASTER_PASSWORD = '${password}', MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1;
     START REPLICA`,
  executed: 'gtid_binlog_pos',
  waitFunction: 'MASTER_GTID_WAIT',
});
