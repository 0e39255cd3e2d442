import { CloudIcon, DatabaseIcon, FileDirectoryIcon, type Icon } from '@primer/octicons-react';
import type { Connection } from '../api/types';

interface Kind {
  label: string;
  about: string;
  icon: Icon;
}

const database = (label: string, about = 'Database'): Kind => ({ label, about, icon: DatabaseIcon });
const service = (label: string): Kind => ({ label, about: 'Web service', icon: CloudIcon });

const KINDS: Record<string, Kind> = {
  postgres: database('PostgreSQL'),
  mysql: database('MySQL', 'Database; also MariaDB'),
  sqlserver: database('SQL Server'),
  oracle: database('Oracle'),
  redshift: database('Redshift', 'Warehouse'),
  snowflake: database('Snowflake', 'Warehouse'),
  informix: database('Informix'),
  odbc: database('ODBC', 'Any database with a driver'),
  duckdb: database('DuckDB', 'A database in one file'),
  file: { label: 'Files', about: 'A folder, S3, SFTP or FTP', icon: FileDirectoryIcon },
  salesforce: service('Salesforce'),
  ga4: service('Google Analytics'),
  mailchimp: service('Mailchimp'),
};

/** Only words and a picture. Which types there are, and their settings, come from the schema. */
export function kindOf(type: string): Kind {
  return KINDS[type] ?? database(type);
}

export function addressOf(connection: Connection): string {
  const { url, host, port, database, path, endpoint, account, propertyId } = connection as Record<string, unknown>;
  if (host) return `${host}${port ? `:${port}` : ''}${database ? `/${database}` : ''}`;
  return String(url ?? path ?? account ?? endpoint ?? propertyId ?? '');
}
