import { onTestFinished } from 'vitest';
import { TcpProxy } from '../tcp-proxy.js';
import type { Database } from '../test-database.js';
import { mariadbReplication, mysqlReplication } from './mysql-replication.js';
import { postgresReplication } from './postgres-replication.js';
import type { Replication } from './replication.js';
import type { ServerProcess } from './server-process.js';

const REPLICATIONS = {
  postgres13: postgresReplication(13),
  postgres17: postgresReplication(17),
  postgres18: postgresReplication(18),
  mysql: mysqlReplication,
  mariadb: mariadbReplication,
};

export type ReplicatedKind = keyof typeof REPLICATIONS;

interface Replica {
  server: ServerProcess;
  /** The replica's way to the primary. */
  link: TcpProxy;
  isCutOff: boolean;
}

/** A primary and its replica behind one address, which a promotion moves to the replica. They end with the test. */
export class ReplicatedServer {
  private replica?: Replica;

  private constructor(
    private readonly replication: Replication,
    /** The server that is the primary now. Its `url` bypasses `address`. */
    public primary: ServerProcess,
    /** Leads clients to the primary. Its `url` is the administrator's. */
    readonly address: TcpProxy,
  ) {}

  static async start(kind: ReplicatedKind, { withReplica = true } = {}): Promise<ReplicatedServer> {
    const replication = REPLICATIONS[kind];
    const primary = await replication.startPrimary(onTestFinished);
    const server = new ReplicatedServer(replication, primary, await TcpProxy.to(primary.url, { keepsTraffic: false }));
    if (withReplica) await server.addReplica();
    return server;
  }

  get replicaUrl(): string {
    return this.requireReplica().server.url;
  }

  /** Makes an empty database, which is reached through `address`. */
  createDatabase(): Promise<Database & { url: string }> {
    return this.replication.createDatabase(this.address.url);
  }

  /** Makes a replica from a copy of the primary, unless there is one. A promotion leaves none. */
  async addReplica(): Promise<void> {
    if (this.replica) return;
    const link = await TcpProxy.to(this.primary.url, { keepsTraffic: false });
    const server = await this.replication.startReplica(this.primary, link.url, onTestFinished);
    this.replica = { server, link, isCutOff: false };
    await this.catchUp();
  }

  /** Waits until the replica has all that the primary has committed so far. */
  catchUp(): Promise<void> {
    return this.replication.catchUp(this.primary.url, this.replicaUrl);
  }

  /** The replica gets nothing more, so a promotion loses whatever the primary commits from now on. */
  cutOffReplica(): void {
    const replica = this.requireReplica();
    replica.link.goDown();
    replica.isCutOff = true;
  }

  reconnectReplica(): void {
    const replica = this.requireReplica();
    replica.link.restore();
    replica.isCutOff = false;
  }

  /**
   * Breaks every client's connection, kills the primary, and promotes the replica. Unless the replica was cut off, it
   * first gets all that a client can have seen.
   */
  async promote(): Promise<void> {
    const { server, link, isCutOff } = this.requireReplica();
    this.address.goDown();
    if (!isCutOff) await this.catchUp();
    link.goDown();
    await this.primary.remove();
    await this.replication.promote(server.url);
    [this.primary, this.replica] = [server, undefined];
    this.address.serverUrl = server.url;
    this.address.restore();
  }

  /** Ends the primary, in good order or as by a crash, and starts it again. */
  async restart(how: 'shutdown' | 'crash'): Promise<void> {
    await this.primary.stop(how === 'shutdown' ? this.replication.shutdownSignal : undefined);
    await this.primary.start();
  }

  private requireReplica(): Replica {
    if (!this.replica) throw new Error('There is no replica, so call addReplica first');
    return this.replica;
  }
}
