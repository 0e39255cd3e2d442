import { defineConnector } from '#connector-api';
import { LogSource } from '#kits/change-log/log-source';
import { SqlTarget, typeCapabilities } from '#kits/database/sql-target';
import { postgresDialect } from './dialect.js';
import { stagedMoney } from './money.js';
import { postgresSettings } from './settings.js';
import { chooseType } from './type-choice.js';

export default defineConnector({
  type: 'postgres',
  label: 'PostgreSQL',
  about: 'Database',
  kind: 'database',
  settings: postgresSettings,
  location: { schemes: ['postgres', 'postgresql'] },
  sharesSessions: true,
  async test(config) {
    const { PostgresSession } = await import('./session.js');
    await (await new PostgresSession(config).open()).close();
  },
  source: {
    feeds: ['cdc'],
    describesStructure: true,
    hasSlots: true,
    async open(config, signal) {
      const { PostgresReader } = await import('./reader.js');
      const { PostgresLog } = await import('./cdc/log.js');
      const reader = await new PostgresReader(config, signal).open();
      return new LogSource(reader, new PostgresLog(reader, config, signal));
    },
  },
  target: {
    buildsStructure: true,
    capabilities: {
      guarantee: 'transaction',
      formats: ['pg-binary', 'plain-csv', 'csv'],
      ingestsEarly: true,
      chunksAtOnce: 8,
      maxNameBytes: 63,
      systemColumns: ['tableoid', 'xmin', 'cmin', 'xmax', 'cmax', 'ctid'],
      caseSensitiveNames: true,
      chooseType,
      stagedAs: stagedMoney,
      ...typeCapabilities(postgresDialect),
    },
    async open(config, _access, signal) {
      const { PostgresWriter } = await import('./writer.js');
      return new SqlTarget(await new PostgresWriter(config, signal).open(), config.workSchema);
    },
  },
});
