import type { ConnectorRoles } from '#model';
import { SqlSource } from '#kits/database/sql-source';
import { SqlTarget, typeCapabilities } from '#kits/database/sql-target';
import type { Flavor } from './flavor.js';
import type { OdbcConfig } from './settings.js';

export function odbcRoles<Config extends OdbcConfig>(
  flavor: Flavor<Config>,
  maxNameBytes: number,
): ConnectorRoles<Config> {
  return {
    async test(config) {
      const { OdbcSession } = await import('./session.js');
      await (await new OdbcSession(flavor, config).open()).close();
    },
    source: {
      async open(config, signal) {
        const { OdbcReader } = await import('./reader.js');
        return new SqlSource(await new OdbcReader(flavor, config, signal).open());
      },
    },
    target: {
      capabilities: {
        guarantee: 'transaction',
        formats: ['csv'],
        maxNameBytes,
        caseSensitiveNames: false,
        ...typeCapabilities(flavor.dialect()),
      },
      async open(config, _access, signal) {
        const { OdbcWriter } = await import('./writer.js');
        return new SqlTarget(await new OdbcWriter(flavor, config, signal).open(), config.workSchema);
      },
    },
  };
}
