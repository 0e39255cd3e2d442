import { loadConnectors, loadPlugins } from '#connectors/load';
import { type ConnectorRegistry, MillraceError } from '#model';

/** The built-in connectors and those of `MILLRACE_PLUGINS`, which is the only way to load code into a server. */
export async function serverConnectors(plugins: string[]): Promise<ConnectorRegistry> {
  const added = await loadPlugins(plugins, process.cwd()).catch((error: unknown) => {
    throw MillraceError.from(error).at('MILLRACE_PLUGINS');
  });
  return loadConnectors(added);
}
