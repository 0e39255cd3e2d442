import type { Database } from '../test-database.js';
import type { Defer } from './server-definition.js';
import type { ServerProcess } from './server-process.js';

/** What `ReplicatedServer` needs to know about one kind of database. */
export interface Replication {
  /** The signal that shuts a server down in good order. */
  shutdownSignal: NodeJS.Signals;
  startPrimary(defer: Defer): Promise<ServerProcess>;
  /** Copies the primary's data into a new server, which then replicates from the address in `linkUrl`. */
  startReplica(primary: ServerProcess, linkUrl: string, defer: Defer): Promise<ServerProcess>;
  /** Waits until the replica has all that the primary has committed so far. */
  catchUp(primaryUrl: string, replicaUrl: string): Promise<void>;
  promote(replicaUrl: string): Promise<void>;
  createDatabase(serverUrl: string): Promise<Database & { url: string }>;
}
