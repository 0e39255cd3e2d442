import {
  type ListedTable,
  MillraceError,
  type ScanRequest,
  type Source,
  type SourceSelection,
  type TableSample,
} from '#model';
import { cutChunks, type Fields, parseRows } from '#staging';
import type { Connections } from '../connections.js';

export const DEFAULT_SAMPLE_ROWS = 10;

const BATCH_BYTES = 64 * 1024;

/** The tables and views that a connection has, without those that Millrace keeps for itself. */
export async function listTables(
  connection: string,
  connections: Connections,
  schema?: string,
  file?: SourceSelection['file'],
): Promise<ListedTable[]> {
  return (await surveyTables(connection, connections, schema, file)).tables;
}

/** Lists the tables, and the files that belong to none. */
export function surveyTables(
  connection: string,
  connections: Connections,
  schema?: string,
  file?: SourceSelection['file'],
): Promise<{ tables: ListedTable[]; passedOver: string[] }> {
  return connections.withSource(connection, async (source) => ({
    tables: (await source.list(schema, file)).filter(({ name }) => !name.toLowerCase().startsWith('_millrace_')),
    passedOver: source.passedOver?.() ?? [],
  }));
}

export function sampleTable(selection: SourceSelection, limit: number, connections: Connections): Promise<TableSample> {
  return connections.withSource(selection.connection, async (source) => {
    const { columns, primaryKey, warnings, reading } = await source.describe(selection);
    const rows: Fields[] = [];
    for await (const batch of scanBatches(source, { selection, limit })) rows.push(...batch);
    return {
      columns: columns.map(({ name, native, nullable }) => ({ name, type: native.name, nullable })),
      primaryKey,
      rows,
      warnings,
      reading,
    };
  });
}

export async function* scanBatches(source: Source, request: ScanRequest): AsyncGenerator<Fields[]> {
  if (!source.scan) throw new MillraceError('invalid_config', 'a connection of this type cannot show its rows');
  for await (const { bytes } of cutChunks(source.scan(request), 'csv', BATCH_BYTES))
    yield [...parseRows(bytes.toString())];
}
