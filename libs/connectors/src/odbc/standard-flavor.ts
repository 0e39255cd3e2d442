import { MillraceError } from '#model';
import { connectionString } from './connection-string.js';
import { StandardDialect } from './dialect.js';
import type { Flavor } from './flavor.js';
import type { OdbcConfig } from './settings.js';
import { standardTypeName } from './type-names.js';

export const standardFlavor: Flavor<OdbcConfig> = {
  dialect: (md5) => new StandardDialect(md5),
  connectionString: (config) => connectionString(config, (Server, Port) => ({ Server, Port })),
  async configure(session) {
    // A database without time zones refuses this statement. That is safe, since the reader refuses
    // values with another offset.
    await session.query("SET TIME ZONE INTERVAL '+00:00' HOUR TO MINUTE").catch((error: unknown) => {
      if (MillraceError.from(error).code === 'connection_failed') throw error;
    });
  },
  schemaQuery: 'SELECT CURRENT_SCHEMA FROM (VALUES (1)) once (one)',
  typeName: standardTypeName,
};
