import type { Connection, ConnectionOf, ConnectionType } from './config/connection.js';
import type { MappingInput } from './config/mapping.js';
import type { ConfigProblem } from './config/problems.js';
import type { ChangeFeed } from './load-types.js';
import type { Source } from './source.js';
import type { Target, TargetCapabilities } from './target.js';

export type TargetAccess = 'read' | 'write';
export type ConnectionRole = 'source' | 'target';

/** Opening a session loads the driver. When `signal` aborts, the session's running work fails promptly. */
export interface Connector<Config extends Connection = Connection> {
  /** Fails, with the cause, if the system cannot be reached. Changes nothing. */
  test(config: Config): Promise<void>;
  source?: {
    open(config: Config, signal?: AbortSignal): Promise<Source>;
    feeds?: ChangeFeed[];
    /** Whether it keeps its log for each reader, until that is acknowledged or dropped. */
    hasSlots?: true;
    /** What a mapping asks that this source cannot do, found without connecting. Paths start at the mapping. */
    refusals?(mapping: MappingInput, config: Config, target: TargetCapabilities): ConfigProblem[];
  };
  target?: {
    capabilities: TargetCapabilities;
    /** As a source's. */
    refusals?(mapping: MappingInput, config: Config): ConfigProblem[];
    /** A session opened to `read` can only inspect, and creates nothing. */
    open(config: Config, access: TargetAccess, signal?: AbortSignal): Promise<Target>;
    /** A hint that all steps of a run follow in this process. Gives what to call at its end. */
    expectRun?(config: Config): Promise<() => Promise<void>>;
  };
}

export type ConnectorRegistry = { [Type in ConnectionType]: Connector<ConnectionOf<Type>> };
