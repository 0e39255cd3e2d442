import { itemAt } from '#model';
import { createMysql, createPostgres } from '#testing';
import { bankTables, openAccounts } from '../../support/bank.js';
import { ReplicatedServer } from '../../support/servers/replicated-server.js';
import { TcpProxy } from '../../support/tcp-proxy.js';
import { WITHOUT_TLS } from '../copies.js';
import { type Service, startService, type System, SYSTEMS } from '../installation.js';
import { SOURCE_PREFIX } from '../related-tables.js';
import { LastingSession } from './lasting-session.js';

/** A database on a server of its own, which faults may restart or replace. */
export interface Site {
  system: System;
  server: ReplicatedServer;
  /** Millrace's way to the server. Writers and readers have other ways, so that they go on while it is cut. */
  link: TcpProxy;
  /** Opens a session that does not use `link`. */
  connect(): LastingSession;
}

/** A followed wildcard over the tables of `bank.ts`. */
export interface FollowedCopy {
  /** Of the mapping. Its target tables begin with it. */
  name: string;
  from: System;
  to: System;
  /** Without keys, the target would take a row twice. With them, it refuses children before their parents. */
  hasKeys: boolean;
}

export interface Stage extends Service {
  source: Record<System, Site>;
  target: Record<System, Site>;
}

export const LEASE_SECONDS = 3;

export const FOLLOWED_COPIES: FollowedCopy[] = [
  { name: 'postgres_to_mysql', from: 'postgres', to: 'mysql', hasKeys: true },
  { name: 'mysql_to_postgres', from: 'mysql', to: 'postgres', hasKeys: true },
  { name: 'postgres_to_postgres', from: 'postgres', to: 'postgres', hasKeys: false },
];

export const prefixOf = ({ name }: FollowedCopy): string => `${name}_${SOURCE_PREFIX}`;

/** Starts the servers and the roles, and stores the mappings. No extractor is started, since following needs none. */
export async function setStage(): Promise<Stage> {
  const sitesOf = async (side: 'source' | 'target'): Promise<Record<System, Site>> => {
    const [postgres, mysql] = await Promise.all(SYSTEMS.map((system) => startSite(system, side)));
    return { postgres, mysql };
  };
  const [source, target] = await Promise.all([sitesOf('source'), sitesOf('target')]);
  const stage = { ...(await startService(['orchestrator', 'loader', 'loader'], LEASE_SECONDS)), source, target };
  const { api } = itemAt(stage.replicas, 0).process;
  for (const type of SYSTEMS) {
    await source[type].connect().once(`${bankTables(SOURCE_PREFIX)}; ${openAccounts(SOURCE_PREFIX)}`);
    for (const side of ['source', 'target'] as const) {
      await api.ok('PUT', `/connections/${type}_${side}`, {
        type,
        url: stage[side][type].link.url + WITHOUT_TLS[type],
      });
    }
  }
  for (const copy of FOLLOWED_COPIES) {
    const tables = bankTables(prefixOf(copy));
    const withoutKeys = tables.replace(/ PRIMARY KEY|,\s*FOREIGN KEY \(\w+\) REFERENCES \w+ \(id\)/g, '');
    await target[copy.to].connect().once(copy.hasKeys ? tables : withoutKeys);
    await api.ok('PUT', `/mappings/${copy.name}`, {
      source: { connection: `${copy.from}_source`, table: `${SOURCE_PREFIX}*` },
      target: { connection: `${copy.to}_target`, table: `${copy.name}_{table}` },
      load: 'cdc',
      options: { onDelete: 'delete' },
      follow: true,
    });
  }
  return stage;
}

async function startSite(system: System, side: 'source' | 'target'): Promise<Site> {
  const server = await ReplicatedServer.start(system === 'postgres' ? 'postgres18' : system, {
    withReplica: side === 'source',
  });
  const address = server.address.url;
  const { url } = await (system === 'postgres' ? createPostgres({ server: address }) : createMysql(address));
  const link = await TcpProxy.to(url, { keepsTraffic: false });
  return { system, server, link, connect: () => new LastingSession(system, url) };
}
