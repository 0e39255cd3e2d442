import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { codeOf, type Connector, messageOf, MillraceError } from '#model';
import { BUILT_IN } from './built-in.js';

/** A package, the path of a module, or a connector that a program has made itself. */
export type Plugin = string | Connector<never>;

/**
 * The connectors that these plugins export. Packages and relative paths are found from `folder`. A plugin is code that
 * runs with the rights of this process, so the list must come from whoever started it, and never from a request.
 */
export async function loadPlugins(plugins: Plugin[], folder: string): Promise<Connector[]> {
  const loaded = new Map<string, { connector: Connector; origin: string }>();
  for (const plugin of plugins) {
    const origin = `plugin "${typeof plugin === 'string' ? plugin : plugin.type}"`;
    try {
      const exported = typeof plugin === 'string' ? await importPlugin(plugin, resolve(folder)) : { plugin };
      for (const connector of connectorsAmong(exported)) {
        const earlier = loaded.get(connector.type);
        if (earlier?.connector === connector) continue;
        const owner = Object.hasOwn(BUILT_IN, connector.type) ? 'a built-in connector' : earlier?.origin;
        if (owner) throw new Error(`the type ${connector.type} is already taken by ${owner}`);
        loaded.set(connector.type, { connector, origin });
      }
    } catch (error) {
      throw new MillraceError('invalid_config', messageOf(error)).at(origin);
    }
  }
  return [...loaded.values()].map(({ connector }) => connector);
}

function connectorsAmong(exported: object): Connector[] {
  const connectors = Object.values(exported).flat().filter(isConnector);
  if (connectors.length > 0) return connectors;
  throw new Error('it exports no connector; export what defineConnector of "millrace/connector" returns');
}

/**
 * Checks the value's shape and not its class, since a plugin may have its own copy of this package.
 */
function isConnector(value: unknown): value is Connector {
  const { type, settings, test } = (value ?? {}) as Partial<Connector>;
  return typeof type === 'string' && typeof test === 'function' && settings?.shape?.type !== undefined;
}

async function importPlugin(name: string, folder: string): Promise<object> {
  const path = resolve(folder, name);
  const isPath = isAbsolute(name) || /^\.\.?([/\\]|$)/.test(name) || (/\.[cm]?[jt]s$/.test(name) && existsSync(path));
  try {
    // `resolve` finds the main file of a folder, which `import` refuses.
    if (isPath) return (await import(pathToFileURL(createRequire(path).resolve(path)).href)) as object;
    // Node's own `import.meta.resolve` takes another folder to start from only behind a flag.
    const { resolve: resolvePackage } = await import('import-meta-resolve');
    return (await import(resolvePackage(name, pathToFileURL(join(folder, '/')).href))) as object;
  } catch (error) {
    const isMissing = /MODULE_NOT_FOUND$/.test(codeOf(error)) && messageOf(error).includes(`'${isPath ? path : name}'`);
    if (!isMissing) throw new Error(`it cannot be loaded: ${messageOf(error)}`, { cause: error });
    const advice = `no such package is found from ${folder}; install it there, or begin a path with ./`;
    throw new Error(isPath ? `there is no module at ${path}` : advice, { cause: error });
  }
}
