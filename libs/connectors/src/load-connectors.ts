import type { ConnectionInput } from '#connector-api';
import type { Connector, ConnectorRegistry } from '#model';
import { BUILT_IN } from './built-in.js';

export { loadPlugins, type Plugin } from './plugins.js';

/** A connection of any built-in type, as a project has it. */
export type BuiltInConnection = ConnectionInput<
  Awaited<ReturnType<(typeof BUILT_IN)[keyof typeof BUILT_IN]>>['default']
>;

/** DuckDB is always loaded, since the engine uses it to transform and verify. */
const ALWAYS_LOADED: keyof typeof BUILT_IN = 'duckdb';

/** Loads the built-in connectors of these types, by default all, and adds those of the plugins. */
export async function loadConnectors(
  plugins: Connector[] = [],
  types: unknown[] = Object.keys(BUILT_IN),
): Promise<ConnectorRegistry> {
  const wanted = Object.entries(BUILT_IN).filter(([type]) => type === ALWAYS_LOADED || types.includes(type));
  const builtIn = await Promise.all(wanted.map(async ([, load]): Promise<Connector> => (await load()).default));
  return Object.fromEntries([...builtIn, ...plugins].map((connector) => [connector.type, connector]));
}
