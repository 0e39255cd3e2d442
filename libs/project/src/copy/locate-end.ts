import { existsSync } from 'node:fs';
import { extname } from 'node:path';
import { loadConnectors } from '#connectors/load';
import {
  checkConfig,
  type Connection,
  type ConnectionRole,
  type Connector,
  type FileSettings,
  type Located,
  type LocationRole,
  MillraceError,
  scrubSecrets,
  secretsOf,
  showPath,
  suggestion,
} from '#model';
import type { CopyEnd } from './copy-request.js';

export interface LocatedEnd {
  /** The name of the connection. */
  name: string;
  connector: Connector;
  connection: Connection;
  table?: Located['table'];
  /** How the source's one table is read, over the settings of its connection. */
  file?: FileSettings;
}

const SCHEME = /^([a-z][a-z\d+._-]*):(\/\/|$)/i;
/** Matches a URL with a slip in it, or a connection string. Taking it for a path would show its password. */
const LIKE_URL = /^[\w+.-]{2,}(:|;?\/\/)|:\/\/|:.*@|(pass\w*|pwd)\s*=/is;

/** Makes a connection from a location. No error repeats a location that may hold a password. */
export async function locateEnd(end: CopyEnd, role: ConnectionRole, plugins: Connector[]): Promise<LocatedEnd> {
  let secrets: string[] = [];
  try {
    const { location } = end;
    const scheme = SCHEME.exec(location)?.[1]?.toLowerCase();
    const connector = await (scheme === undefined
      ? connectorOfPath(location, plugins)
      : connectorOfUrl(scheme, plugins));
    if (!connector[role]) throw refusal(`a connection of type ${connector.type} cannot be a ${role}`);
    const given = settingsOf(end.settings ?? {}, connector);
    const text = scheme === undefined ? location : scheme + location.slice(scheme.length);
    const place = scheme !== undefined && 'url' in connector.settings.shape ? { url: text } : { path: text };
    secrets = secretsOf(connector.settings, { ...place, ...given });
    if (scheme !== undefined && hasStrayAt(text)) {
      throw refusal('the URL is not valid; percent-encode special characters in its password');
    }
    const { settings, table }: Located =
      text === `${connector.type}:`
        ? { settings: {} }
        : ((await connector.location?.locate?.(text, role, given)) ?? { settings: place });
    const connection = { type: connector.type, ...settings, ...given };
    const { problems = [] } = checkConfig(connector.settings, connection);
    if (problems.length === 0) return { name: role, connector, connection, table };
    throw refusal(problems.map(({ path, message }) => [showPath(path), message].filter(Boolean).join(': ')).join('; '));
  } catch (error) {
    const { code, message } = MillraceError.from(error);
    throw new MillraceError(code, scrubSecrets(message, secrets)).at(`the ${role}`);
  }
}

/** Whether a password with an unescaped / ? or # would make its first part the port, and the user's name the host. */
function hasStrayAt(url: string): boolean {
  const [, authority = '', rest = ''] = /^[^/]*\/\/([^/?#]*)(.*)/s.exec(url) ?? [];
  const outside = authority.includes('@') ? rest.replace(/=.*/s, '') : rest.replace(/[?&](user|password)=[^&]*/g, '');
  return authority.includes(':') && outside.includes('@');
}

async function connectorOfUrl(scheme: string, plugins: Connector[]): Promise<Connector> {
  const schemesOf = ({ type, location }: Connector): string[] => location?.schemes ?? [type];
  const takesIt = (connector: Connector): boolean => schemesOf(connector).includes(scheme) || connector.type === scheme;
  // Most schemes are the name of their type, and then no other connector is loaded.
  const likely = Object.values(await loadConnectors(plugins, [scheme])).find(takesIt);
  if (likely) return likely;
  const all = Object.values(await loadConnectors(plugins));
  const found = all.find(takesIt);
  if (found) return found;
  const known = all.flatMap(({ location }) => location?.schemes ?? []);
  throw refusal(`no connector takes ${scheme}://${suggestion(scheme, known) || `; there are ${known.join(', ')}`}`);
}

async function connectorOfPath(path: string, plugins: Connector[]): Promise<Connector> {
  if (path.trim() === '') throw refusal('it is empty; is its variable set?');
  if (LIKE_URL.test(path) && !existsSync(path)) {
    throw refusal('it is neither a file nor a URL of the form scheme://user:password@host:port/database');
  }
  const extension = extname(path).slice(1).toLowerCase();
  const all = Object.values(await loadConnectors(plugins));
  const where = (test: (location: LocationRole) => unknown): Connector | undefined =>
    all.find(({ location }) => location && test(location));
  const found = where(({ extensions }) => extensions?.includes(extension)) ?? where(({ takesAnyPath }) => takesAnyPath);
  if (!found) throw refusal('no connector takes this path');
  return found;
}

/** Nests settings by their dotted names. A value is text, unless the connector refuses that and it can be read as JSON. */
function settingsOf(written: Record<string, string>, connector: Connector): Record<string, unknown> {
  const nested = (valueOf: (name: string, text: string) => unknown): Record<string, unknown> => {
    const settings: Record<string, unknown> = {};
    for (const [name, text] of Object.entries(written)) {
      const steps = name.split('.');
      const last = steps.pop() ?? '';
      const parent = steps.reduce((above, step) => {
        if (!Object.hasOwn(above, step) || typeof above[step] !== 'object') above[step] = {};
        return above[step] as Record<string, unknown>;
      }, settings);
      parent[last] = valueOf(name, text);
    }
    return settings;
  };
  const { problems = [] } = checkConfig(connector.settings, { type: connector.type, ...nested((_, text) => text) });
  const refused = new Set(problems.map(({ path }) => path.join('.')));
  return nested((name, text) => (refused.has(name) ? asJson(text) : text));
}

function asJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function refusal(message: string): MillraceError {
  return new MillraceError('invalid_config', message);
}
