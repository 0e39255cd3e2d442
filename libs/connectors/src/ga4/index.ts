import { defineConnector } from '#connector-api';
import { type ConfigProblem, incrementalOf, type MappingInput, problemsOf, type TargetCapabilities } from '#model';
import { sourceRules, sourceTableOf } from '#kits/http/refusals';
import { type Ga4Config, ga4Settings } from './settings.js';

export default defineConnector({
  type: 'ga4',
  label: 'Google Analytics',
  about: 'Web service',
  kind: 'service',
  settings: ga4Settings,
  contentSettings: ['reports'],
  async test(config) {
    const { Ga4Api } = await import('./api.js');
    await new Ga4Api(config).metadata();
  },
  source: {
    refusals,
    async open(config, signal) {
      const [{ WebSource }, { ga4Catalog }] = await Promise.all([
        import('#kits/http/web-source'),
        import('./catalog.js'),
      ]);
      return new WebSource(ga4Catalog(config, signal));
    },
  },
});

const WINDOW_LOADS = ['incremental_insert', 'incremental_upsert'];

function refusals(mapping: MappingInput, { reports }: Ga4Config, target: TargetCapabilities): ConfigProblem[] {
  const table = sourceTableOf(mapping)?.toLowerCase();
  const [, report] = Object.entries(reports).find(([name]) => name.toLowerCase() === table) ?? [];
  const incremental = incrementalOf(mapping);
  const replaces = 'an incremental load from Google Analytics replaces its last days';
  return problemsOf([
    ...sourceRules('Google Analytics', mapping, 'set the report\'s "dimensionFilter" or "metricFilter"'),
    ['source.table', table && !report, `the connection has the reports ${Object.keys(reports).join(', ')}`],
    [
      'incremental.column',
      incremental?.column &&
        (incremental.column.toLowerCase() !== 'date' || (report && !report.dimensions?.includes('date'))),
      'must be "date", and that one of the report\'s dimensions',
    ],
    [
      'load',
      incremental && !WINDOW_LOADS.includes(mapping.load ?? ''),
      `${replaces}, which ${WINDOW_LOADS.join(' and ')} can; other loads read all`,
    ],
    [
      'load',
      incremental && target.guarantee !== 'transaction',
      `${replaces}, which needs a database as its target; this one can take a load that reads all`,
    ],
  ]);
}
