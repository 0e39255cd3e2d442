import type { z } from 'zod';
import type { Connection } from './config/connection.js';
import type { MappingInput } from './config/mapping.js';
import type { ConfigProblem } from './config/problems.js';
import type { ChangeFeed } from './load-types.js';
import type { LocationRole } from './location.js';
import type { Source } from './source.js';
import type { Target, TargetCapabilities } from './target.js';

export type TargetAccess = 'read' | 'write';
export type ConnectionRole = 'source' | 'target';

/** All that Millrace knows of one type of connection. `defineConnector` makes it. */
export interface Connector<Config = Connection> extends ConnectorRoles<Config> {
  /** What a connection has as its `type`. */
  type: string;
  /** Checks a whole connection, its `type` and the common settings included, and marks its secrets. */
  settings: z.ZodObject;
}

/** Opening a session loads the driver. When `signal` aborts, the session's running work fails promptly. */
export interface ConnectorRoles<Config = Connection> {
  /** Fails, with the cause, if the system cannot be reached. Changes nothing. */
  test(config: Config): Promise<void>;
  source?: SourceRole<Config>;
  target?: TargetRole<Config>;
  location?: LocationRole;
  /**
   * The settings that say what is read or written, and have no bearing on where a secret is sent. On a server, a change
   * of any other setting needs the connection's secrets to be entered again.
   */
  contentSettings?: string[];
  /** Whether its sessions have `share`, by which the jobs of many small tables go in a few round trips. */
  sharesSessions?: true;
  /** Set for a database that runs inside this process, and so has no server to watch and can serve as scratch space. */
  embedded?: {
    /** Returns a connection to a new database in this file. */
    connectionTo(path: string, memoryLimit?: string): Connection;
  };
}

export interface SourceRole<Config = Connection> {
  open(config: Config, signal?: AbortSignal): Promise<Source>;
  feeds?: ChangeFeed[];
  /** Whether the source keeps its log for each reader, until the reader acknowledges it or is dropped. */
  hasSlots?: true;
  /** Whether its sessions describe the structure that `target.structure: full` carries. */
  describesStructure?: true;
  /** Whether its tables are files, to which a mapping's file settings apply. */
  readsFiles?: true;
  uploads?: UploadRole<Config>;
  /** Whether describing a table fetches its rows. The session then stays open until the planner has staged them. */
  readsWhilePlanning?: true;
  /** Lists, without connecting, what a mapping asks that this source cannot do. The paths start at the mapping. */
  refusals?(mapping: MappingInput, config: Config, target: TargetCapabilities): ConfigProblem[];
}

export interface Upload {
  /** The name of a file, without a folder. */
  name: string;
  content: AsyncIterable<Uint8Array>;
  /** Whether it may take the place of a file of this name. */
  replace: boolean;
}

/** Lets a server's users add files to a source. */
export interface UploadRole<Config = Connection> {
  /** The file appears whole or not at all. With `exists`, nothing was changed. */
  receive(config: Config, upload: Upload, signal: AbortSignal): Promise<'created' | 'replaced' | 'exists'>;
  /** Returns the names under which a mapping reads the tables of one file. */
  tablesOf(config: Config, name: string, signal: AbortSignal): Promise<string[]>;
}

export interface TargetRole<Config = Connection> {
  capabilities: TargetCapabilities;
  /** Whether its sessions build the structure that `target.structure: full` carries. */
  buildsStructure?: true;
  /** A session opened to `read` can only inspect, and creates nothing. */
  open(config: Config, access: TargetAccess, signal?: AbortSignal): Promise<Target>;
  /** Lists what a mapping asks that this target cannot do. `source` is given if it is a connection of the same type. */
  refusals?(mapping: MappingInput, config: Config, source?: Config): ConfigProblem[];
  /**
   * Tells the connector that all steps of a run will happen in this process. Returns a function to call when it ends.
   */
  expectRun?(config: Config): Promise<() => Promise<void>>;
}
