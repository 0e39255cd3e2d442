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
