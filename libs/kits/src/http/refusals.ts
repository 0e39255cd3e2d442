import { type SettingRule, isWildcard, type MappingInput, parseTableName } from '#model';

/**
 * Lists the settings that no web service supports as a source. `filters` tells the user how to
 * choose rows if the service does not take `source.filter`.
 */
export function sourceRules(service: string, mapping: MappingInput, filters?: string): SettingRule[] {
  const { source, incremental, split, columns = [] } = mapping;
  const noSql = `${service} runs no SQL`;
  const hasSchema = parseTableName(source.table ?? '', source.schema).schema !== undefined;
  return [
    ['source.query', source.query, `${service} takes "table", not "query"`],
    ['source.table', hasSchema, `${service} has no schemas`],
    ['source.filter', filters && source.filter, `${noSql}; ${filters}`],
    ['incremental.expression', incremental?.expression, `${noSql}; use "column"`],
    [
      'incremental.lookback',
      typeof incremental?.lookback === 'number' && incremental.lookback > 0,
      'must be a time, such as 2h or 3d',
    ],
    ['split', split, `${service} cannot be split by a column; "extractors" alone shares out what can be`],
    ...columns.map(({ expression }, index): SettingRule => [
      `columns.${index}.expression`,
      expression,
      `${noSql}; use "sourceColumn"`,
    ]),
  ];
}

/** The name of the mapping's source table, or undefined if it has none or is a wildcard. */
export function sourceTableOf(mapping: MappingInput): string | undefined {
  return isWildcard(mapping) ? undefined : mapping.source.table && parseTableName(mapping.source.table).name;
}
