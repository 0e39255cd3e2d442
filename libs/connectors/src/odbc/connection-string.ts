import { MillraceError } from '#model';
import { parseServerUrl } from '#kits/database/server-url';
import type { OdbcConfig } from './settings.js';

export type Attributes = Record<string, string | number | undefined>;

/**
 * Builds the connection string. `address` gives the driver's attributes for the host and port. If
 * an attribute occurs twice, the first wins.
 */
export function connectionString(config: OdbcConfig, address: (host?: string, port?: number) => Attributes): string {
  const url = parseServerUrl(config.url);
  const given: Attributes = {
    DSN: config.dsn,
    Driver: config.driver,
    Database: config.database ?? url.database,
    UID: config.user ?? url.user,
    PWD: config.password ?? url.password,
  };
  const attributes = [
    ...Object.entries({ ...given, ...address(config.host ?? url.host, config.port ?? url.port) }),
    ...url.parameters,
  ].filter(([, value]) => value !== undefined && value !== '');
  const pairs = attributes
    .filter(([name], at) => attributes.findIndex(([other]) => other.toLowerCase() === name.toLowerCase()) === at)
    .map(([name, value]) => pair(name, String(value)));
  return [...pairs, config.connectionString ?? ''].join(';');
}

function pair(name: string, value: string): string {
  if (!/^[\w ]+$/.test(name) || value.includes('\0')) {
    throw new MillraceError('invalid_config', 'an attribute has a name or a value that ODBC cannot take');
  }
  // Braces are added only where needed, since some drivers do not remove them from every attribute.
  return /[;{}=]|^\s|\s$/.test(value) ? `${name}={${value.replaceAll('}', '}}')}}` : `${name}=${value}`;
}
