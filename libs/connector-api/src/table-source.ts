import { MillraceError, parseTableName, problemsOf, requireByName, type SourceRole } from '#model';
import { sourceRules } from '#kits/http/refusals';
import type { TableSource } from './tables.js';

/** Fills the source role from declared tables, with the cursor logic that the built-in web services use. */
export function tableSourceRole<Config>(
  system: string,
  label: string,
  source: TableSource<Config>,
): SourceRole<Config> {
  return {
    refusals: (mapping) => problemsOf(sourceRules(label, mapping, 'filter the rows once they are loaded')),
    async open(config, signal) {
      const [{ WebSource }, { DeclaredTable }] = await Promise.all([
        import('#kits/http/web-source'),
        import('./declared-table.js'),
      ]);
      const tables = Object.entries(await source.tables(config, signal)).map(([name, table]) => ({ name, table }));
      return new WebSource({
        tableNames: () => Promise.resolve(tables.map(({ name }) => name)),
        async table(selection) {
          const { name, table } = requireByName('table', parseTableName(selection.table ?? '').name, tables);
          const identity = await source.identify(config);
          if (typeof identity !== 'string') {
            throw new MillraceError('invalid_config', `connector "${system}": "identify" must return text`);
          }
          return new DeclaredTable({ system, identity, name }, table, signal);
        },
      });
    },
  };
}

/** Declaring tables need not reach the system, so a test also asks the first table for a row. */
export async function testTables<Config>(source: TableSource<Config>, config: Config): Promise<void> {
  const [table] = Object.values(await source.tables(config));
  for await (const row of table?.rows({}) ?? []) if (row) return;
}
