import type { ErrorCode } from '#model';
import type { Row } from '#sql';
import type { StandardDialect } from './dialect.js';
import type { OdbcConfig } from './settings.js';
import type { DescribedField } from './type-names.js';

interface Queries {
  query(sql: string): Promise<Row[]>;
}

/** What one kind of database adds to the ODBC layer. */
export interface Flavor<Config extends OdbcConfig = OdbcConfig> {
  dialect(md5?: string): StandardDialect;
  connectionString(config: Config): string;
  /** Makes a new session spell values in the one way, or fails. */
  configure(session: Queries): Promise<void>;
  /** Fails if the database cannot be loaded in a transaction. */
  checkTarget?(session: Queries): Promise<void>;
  /** Gives the default schema. */
  schemaQuery: string;
  /** Gives the names that tell this database from any other. Without it, the connection's address does. */
  identityQuery?: string;
  typeName(field: DescribedField): string;
  errorCodes?: Record<string, ErrorCode>;
}
