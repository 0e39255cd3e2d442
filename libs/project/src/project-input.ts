// The public types have a file of their own, so that their declarations do not pull in the engine's and Node's.
import type { ConnectionInput } from '#connector-api';
import type { BuiltInConnection, Plugin } from '#connectors/load';
import type { WrittenProject } from '#model';

/** Where a plugin is only named, its types and their settings are not known before it is loaded. */
type ConnectionOf<One extends Plugin> = One extends string
  ? { type: string; [setting: string]: unknown }
  : ConnectionInput<One>;

/** What a project file holds, as an object. Its `plugins` may also be the connectors themselves. */
export interface ProjectInput<Plugins extends Plugin = never> extends Omit<WrittenProject, 'plugins' | 'connections'> {
  plugins?: Plugins[];
  connections: Record<string, BuiltInConnection | NoInfer<ConnectionOf<Plugins>>>;
}

/** Options for one run, named as the command line's flags are. */
export interface RunFlags {
  truncateTarget?: boolean;
  recreateTarget?: boolean;
  from?: string;
  to?: string;
}
