import { onTestFinished } from 'vitest';
import { createMysql, createPostgres } from '#testing';
import { Cluster } from '../support/cluster.js';
import { TcpProxy } from '../support/tcp-proxy.js';
import { DisposableRedis } from './disposable-redis.js';
import { Replica } from './replica.js';

export const ROLES = ['orchestrator', 'extractor', 'loader'] as const;
export const SYSTEMS = ['postgres', 'mysql'] as const;
export const LEASE_SECONDS = 2;

export type System = (typeof SYSTEMS)[number];

/** Millrace reaches it through the proxy, and everyone else directly. */
export interface Database {
  url: string;
  proxy: TcpProxy;
  rows(sql: string): Promise<(string | null)[][]>;
}

/** Two processes of each role, with a proxy in front of everything that they connect to. */
export interface Installation {
  cluster: Cluster;
  replicas: Replica[];
  redis: DisposableRedis;
  s3: TcpProxy;
  metadata: TcpProxy;
  source: Record<System, Database>;
  target: Record<System, Database>;
}

export async function install(): Promise<Installation> {
  const cluster = await Cluster.create();
  onTestFinished(() => cluster.destroy());
  const [redis, s3, metadata, source, target] = await Promise.all([
    DisposableRedis.forTest(),
    proxyTo(String(cluster.env.AWS_ENDPOINT_URL)),
    proxyTo(cluster.metadata.url),
    createDatabases(),
    createDatabases(),
  ]);
  Object.assign(cluster.env, {
    MILLRACE_REDIS_URL: redis.proxy.url,
    MILLRACE_DATABASE_URL: metadata.url,
    AWS_ENDPOINT_URL: new URL(s3.url).origin,
    MILLRACE_LEASE_SECONDS: String(LEASE_SECONDS),
  });
  const replicas = [...ROLES, ...ROLES].map((role) => new Replica(cluster, role));
  await Promise.all(replicas.map((replica) => replica.start()));
  return { cluster, replicas, redis, s3, metadata, source, target };
}

function proxyTo(url: string): Promise<TcpProxy> {
  return TcpProxy.to(url, { keepsTraffic: false });
}

async function createDatabases(): Promise<Record<System, Database>> {
  const proxied = async (create: typeof createPostgres | typeof createMysql): Promise<Database> => {
    const database = await create();
    onTestFinished(() => database.drop());
    return { ...database, proxy: await proxyTo(database.url) };
  };
  return { postgres: await proxied(createPostgres), mysql: await proxied(createMysql) };
}
