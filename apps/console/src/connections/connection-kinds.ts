import { CloudIcon, DatabaseIcon, FileDirectoryIcon, type Icon } from '@primer/octicons-react';
import type { Connection } from '../api/types';
import { type JsonSchema, useSchemas, variantsOf } from '../forms/json-schema';

interface Kind {
  label: string;
  about: string;
  icon: Icon;
}

const ICONS = { database: DatabaseIcon, files: FileDirectoryIcon, service: CloudIcon };

export function schemaOfType(schema: JsonSchema, type: string): JsonSchema | undefined {
  const found = variantsOf(schema).find(({ properties }) => properties?.type?.const === type);
  return found && { ...found, properties: { name: { type: 'string' }, ...found.properties } };
}

/** Returns a lookup of a connection type's label, description and icon, which come from the server's schema. */
export function useKinds(): (type: string) => Kind {
  const { data } = useSchemas();
  return (type) => {
    const {
      title = type,
      description = '',
      'x-kind': kind = 'database',
    } = schemaOfType(data?.connection ?? {}, type) ?? {};
    return { label: title, about: description, icon: ICONS[kind] };
  };
}

/** The address that is used. A host, a port or a database that is given beside a URL replaces that part of it. */
export function addressOf(connection: Connection): string {
  const { url, path, endpoint, account, propertyId, ...parts } = connection as Record<string, unknown>;
  const parsed = (parts.host ?? parts.port ?? parts.database) ? URL.parse(String(url)) : null;
  const { host = parsed?.hostname, port = parsed?.port, database = parsed?.pathname.slice(1) } = parts;
  if (host) return `${host}${port ? `:${port}` : ''}${database ? `/${database}` : ''}`;
  return String(url ?? path ?? account ?? endpoint ?? propertyId ?? '');
}
