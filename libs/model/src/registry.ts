import { z } from 'zod';
import { commonFields, type Connection } from './config/connection.js';
import type { Connector } from './connector.js';
import { MillraceError } from './error.js';
import { itemAt } from './item-at.js';

/** The connectors that a process has loaded, by their type. */
export type ConnectorRegistry = Readonly<Record<string, Connector>>;

/** Returns the connection's connector, or undefined for a stored connection whose plugin is no longer loaded. */
export function connectorOf(registry: ConnectorRegistry, connection: Connection | undefined): Connector | undefined {
  return connection && Object.hasOwn(registry, connection.type) ? registry[connection.type] : undefined;
}

export function whyNoConnector(name: string, { type }: Connection): string {
  return (
    `connection "${name}" is of type ${type}, which no plugin of this process provides; ` +
    'add its plugin to MILLRACE_PLUGINS on the server and on every worker'
  );
}

/** Accepts a connection of any type that the registry has. `extra` are keys that may stand beside its settings. */
export function connectionSchemaOf(registry: ConnectorRegistry, extra?: z.ZodRawShape): z.ZodType<Connection> {
  const variants = Object.values(registry).map(({ settings }) =>
    extra ? settings.safeExtend(extra).meta(settings.meta() ?? {}) : settings,
  );
  return z.discriminatedUnion('type', [
    itemAt(variants, 0),
    ...variants.slice(1),
  ]) as z.ZodType as z.ZodType<Connection>;
}

const unknownTypeSchema = z.strictObject({ type: z.string(), ...commonFields });

/** The schema that marks a connection's secrets. If its plugin is gone, all but the common settings count as secret. */
export function settingsOf(registry: ConnectorRegistry, connection: Connection): z.ZodType {
  return connectorOf(registry, connection)?.settings ?? unknownTypeSchema;
}

/** A connection to a new database in a file, for work that neither the source nor the target can do. */
export function scratchConnection(registry: ConnectorRegistry, path: string, memoryLimit?: string): Connection {
  return embeddedConnectorOf(registry).embedded.connectionTo(path, memoryLimit);
}

type EmbeddedConnector = Connector & Required<Pick<Connector, 'embedded'>>;

/** Returns the first connector with an embedded database, so that a plugin never replaces the built-in one. */
export function embeddedConnectorOf(registry: ConnectorRegistry): EmbeddedConnector {
  const found = Object.values(registry).find((connector): connector is EmbeddedConnector => !!connector.embedded);
  if (!found) throw new MillraceError('internal', 'no connector with an embedded database is loaded');
  return found;
}
