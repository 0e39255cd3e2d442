import {
  MillraceError,
  parseTableName,
  problemsOf,
  requireByName,
  type SourceRole,
  type SourceSelection,
} from '#model';
import { sourceRules } from '#kits/http/refusals';
import type { WebTable } from '#kits/http/web-table';
import type { JsonSource, JsonTable, Table, TableSource } from './tables.js';

type Declared<Config> = TableSource<Config> | JsonSource<Config>;

/** Fills the source role from declared tables, with the cursor logic that the built-in web services use. */
export function tableSourceRole<Config>(system: string, label: string, source: Declared<Config>): SourceRole<Config> {
  const isJson = 'jsonTables' in source;
  return {
    ...(isJson && { readsWhilePlanning: true }),
    refusals: (mapping) =>
      problemsOf(
        sourceRules(label, mapping, 'filter the rows once they are loaded').filter(
          // A cursor in JSON records may be a number, and so may its lookback.
          ([setting]) => !isJson || setting !== 'incremental.lookback',
        ),
      ),
    async open(config, signal) {
      const { ComparableSource } = await import('#kits/http/comparable-source');
      const tables = Object.entries(await tablesOf(source, config, signal)).map(([name, table]) => ({ name, table }));
      const tableOf = async (selection: SourceSelection): Promise<WebTable> => {
        const { name, table } = requireByName('table', parseTableName(selection.table ?? '').name, tables);
        const place = { system, name, identity: await source.identify(config) };
        if (typeof place.identity !== 'string') {
          throw new MillraceError('invalid_config', `connector "${system}": "identify" must return text`);
        }
        if ('rows' in table) return new (await import('./declared-table.js')).DeclaredTable(place, table, signal);
        return (await import('./json/json-web-table.js')).JsonWebTable.open(place, table, selection.use, signal);
      };
      return new ComparableSource({
        tableNames: () => Promise.resolve(tables.map(({ name }) => name)),
        table: tableOf,
      });
    },
  };
}

/** Declaring tables need not reach the system, so a test also asks the first table for a row. */
export async function testTables<Config>(source: Declared<Config>, config: Config): Promise<void> {
  const [table] = Object.values(await tablesOf(source, config));
  if (!table) return;
  for await (const first of 'rows' in table ? table.rows({}) : table.pages({ isSample: true })) if (first) return;
}

async function tablesOf<Config>(
  source: Declared<Config>,
  config: Config,
  signal?: AbortSignal,
): Promise<Record<string, Table | JsonTable>> {
  return 'jsonTables' in source ? source.jsonTables(config, signal) : source.tables(config, signal);
}
