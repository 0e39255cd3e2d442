import { defineConnector } from '#connector-api';
import {
  type ConfigProblem,
  type SettingRule,
  incrementalOf,
  type LoadType,
  type MappingInput,
  problemsOf,
} from '#model';
import { FILE_CAPABILITIES } from '#kits/files/capabilities';
import { openDestination } from '#kits/files/stores/open-destination';
import { sourceRules } from '#kits/http/refusals';
import { type SalesforceConfig, salesforceSettings } from './settings.js';

export default defineConnector({
  type: 'salesforce',
  label: 'Salesforce',
  about: 'Web service',
  kind: 'service',
  settings: salesforceSettings,
  contentSettings: ['apiVersion', 'checkedJobs', 'removeNul'],
  async test(config) {
    const { SalesforceApi } = await import('./api.js');
    await new SalesforceApi(config).objects();
    if (!config.state) return;
    const place = await openDestination(config.state);
    await place.list('').finally(() => place.close());
  },
  source: {
    refusals: (mapping) => problemsOf(sourceRules('Salesforce', mapping)),
    async open(config, signal) {
      const [{ WebSource }, { salesforceCatalog }] = await Promise.all([
        import('#kits/http/web-source'),
        import('./source/catalog.js'),
      ]);
      return new WebSource(salesforceCatalog(config, signal));
    },
  },
  target: {
    capabilities: {
      guarantee: 'at-least-once',
      fixedTables: true,
      formats: ['csv'],
      maxNameBytes: null,
      caseSensitiveNames: false,
      storedAs: (column) => column,
      declaredAs: (name, type) => FILE_CAPABILITIES.declaredAs(name, type),
      limitsOf: ({ native, type }) => {
        if (native.system !== 'salesforce') return {};
        const dated = type.kind === 'date' || type.kind === 'timestamptz';
        if (dated) return { finite: true, min: '1700-01-01 00:00:00', max: '4000-12-31 00:00:00' };
        return type.kind === 'decimal' ? { finite: true } : {};
      },
      rewrites: () => undefined,
    },
    refusals: targetRefusals,
    async open(config, _access, signal) {
      const { SalesforceTarget } = await import('./target/salesforce-target.js');
      return new SalesforceTarget(config, signal);
    },
  },
});

const LOADS: LoadType[] = [
  'append',
  'upsert',
  'delete',
  'incremental_insert',
  'incremental_upsert',
  'incremental_delete',
];

function targetRefusals(mapping: MappingInput, { state }: SalesforceConfig): ConfigProblem[] {
  const { load = 'full_refresh', target, columns = [], rejects, options } = mapping;
  const needsDatabase = 'applies only when the target is a database';
  return problemsOf([
    ['load', !LOADS.includes(load), `Salesforce cannot take ${load}; it can take ${LOADS.join(', ')}`],
    [
      'load',
      LOADS.includes(load) && incrementalOf(mapping) && !state,
      `Salesforce has no place for a watermark; give connection "${target.connection}" a "state.path", or use append, upsert or delete`,
    ],
    ['target', target.schema ?? target.table?.slice(1).includes('.'), 'Salesforce has no schemas'],
    ['target.scope', target.scope, needsDatabase],
    ['preSql', mapping.preSql, needsDatabase],
    ['postSql', mapping.postSql, needsDatabase],
    ['rejects.checks', rejects?.checks, needsDatabase],
    ['rejects.table', rejects?.table, needsDatabase],
    ['options.beforeLoad', (options?.beforeLoad ?? 'keep') !== 'keep', needsDatabase],
    ...columns.flatMap((column, index): SettingRule[] => [
      [`columns.${index}.type`, column.type, "the field's own type applies"],
      [`columns.${index}.insert`, column.insert === false, needsDatabase],
      [`columns.${index}.update`, column.update === false, needsDatabase],
    ]),
  ]);
}
