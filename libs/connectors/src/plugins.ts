import { existsSync } from 'node:fs';
import Module, { createRequire } from 'node:module';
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
    return await importFrom(folder, isPath ? pathToFileURL(createRequire(path).resolve(path)).href : name);
  } catch (error) {
    const isMissing = /MODULE_NOT_FOUND$/.test(codeOf(error)) && messageOf(error).includes(`'${isPath ? path : name}'`);
    if (!isMissing) throw new Error(`it cannot be loaded: ${messageOf(error)}`, { cause: error });
    const advice = `no such package is found from ${folder}; install it there, or begin a path with ./`;
    throw new Error(isPath ? `there is no module at ${path}` : advice, { cause: error });
  }
}

/**
 * Imports as a module in `folder` would. Node has no stable function for this: `import.meta.resolve` takes a parent only
 * behind a flag, and `require.resolve` cannot find a package that exports only ES modules.
 */
function importFrom(folder: string, specifier: string): Promise<object> {
  const file = join(folder, 'millrace-plugins.cjs');
  const importer = new Module(file) as Module & { _compile(code: string, file: string): void };
  importer._compile('module.exports = (specifier) => import(specifier);', file);
  return (importer.exports as (specifier: string) => Promise<object>)(specifier);
}
