import { defineConnector } from '#connector-api';
import { withOptionalPackage } from '#kits/database/optional-package';
import { SqlSource } from '#kits/database/sql-source';
import { SqlTarget, typeCapabilities } from '#kits/database/sql-target';
import { withComparableColumns } from '#sql';
import { oracleDialect } from './dialect.js';
import { oracleSettings } from './settings.js';
import { asKeyColumn, fitIntoTable } from './types.js';

export default defineConnector({
  type: 'oracle',
  label: 'Oracle',
  about: 'Database',
  kind: 'database',
  settings: oracleSettings,
  location: { schemes: ['oracle'], isOneSchema: true },
  async test(config) {
    const { OracleSession } = await withOptionalPackage(import('./session.js'));
    await (await new OracleSession(config).open()).close();
  },
  source: {
    async open(config, signal) {
      const { OracleReader } = await withOptionalPackage(import('./reader.js'));
      return new SqlSource(await new OracleReader(config, signal).open());
    },
  },
  target: {
    capabilities: {
      guarantee: 'transaction',
      formats: ['csv'],
      maxNameBytes: 128,
      caseSensitiveNames: true,
      nameCase: 'upper',
      whyBadName: (name) => (name.includes('"') ? 'holds a double quote' : undefined),
      fitIntoTable,
      keyStoredAs: (column) => asKeyColumn(oracleDialect.storedAs(column)),
      comparing: (condition, columns) => withComparableColumns(oracleDialect, condition, columns),
      ...typeCapabilities(oracleDialect),
    },
    async open(config, _access, signal) {
      const { OracleWriter } = await withOptionalPackage(import('./writer.js'));
      return new SqlTarget(await new OracleWriter(config, signal).open(), config.workSchema);
    },
  },
});
