import { connectors } from '#connectors';
import { Connections, previewRun, readRejects, runLocally, setWatermark, verifyMapping } from '#engine';
import {
  type Column,
  type Connection,
  LOAD_TYPES,
  mappingSchema,
  type RunOptions,
  type TargetCapabilities,
  withName,
} from '#model';
import { type Dialect, REJECT_COLUMNS } from '#sql';
import { openStaging } from '#staging';
import { tempFolder } from '#testing';
import { generatedQueries } from './generated-queries.js';
import { RecordingDatabase } from './recording-database.js';

const TYPES = {
  id: 'bigint',
  Group: 'varchar(20)',
  "it's": 'text',
  flag: 'boolean',
  small: 'smallint',
  amount: 'decimal(12,2)',
  ratio: 'double',
  bytes: 'binary',
  day: 'date',
  clock: 'time',
  changed: 'timestamp',
  instant: 'timestamptz',
  uid: 'uuid',
  doc: 'json',
};

const BOUNDS: Record<string, string> = {
  id: '7',
  Group: 'a',
  amount: '1.50',
  ratio: '0.5',
  day: '2024-01-02',
  changed: '2024-01-02 03:04:05.12345',
  instant: '2024-01-02 03:04:05+00',
};

interface Scenario {
  incremental?: { column: string; operator?: string; lookback?: string | number };
  source?: object;
  target?: object;
  /** For a last run. */
  once?: RunOptions;
  [setting: string]: unknown;
}

function scenarios(dialect: Dialect): Scenario[] {
  const [id, table] = [dialect.identifier('id'), dialect.identifier('t')];
  const incremental = { column: 'changed', operator: '>=' };
  const key = ['Group', 'small'];
  const dated = { effectiveColumn: 'instant', overwrite: ['amount'], surrogateKey: 'version_id' };
  const bounds = Object.entries(BOUNDS).filter(([name]) =>
    dialect.canRange(dialect.declaredAs(name, TYPES[name as keyof typeof TYPES])),
  );
  const rejects = { max: 5, maxPercent: 10, checks: [{ name: 'positive', condition: '1 > 0' }] };
  return [
    ...Object.entries(LOAD_TYPES).flatMap(([load, { reads }]) =>
      ['all', 'new range', 'either'].includes(reads)
        ? [{ load, key, ...(reads === 'new range' && { incremental }) }]
        : [],
    ),
    ...Object.keys(TYPES).map((column) => ({
      load: 'upsert',
      key: [column],
      onlyListedColumns: true,
      columns: [{ name: column }],
    })),
    ...bounds.map(([column, from]) => ({
      load: 'incremental_insert',
      incremental: { column, lookback: column === 'Group' ? undefined : from.includes('-') ? '15m' : 2 },
      extractors: 2,
      split: { column, strategy: 'range' },
      once: { range: { from } },
    })),
    {
      load: 'upsert',
      extractors: 3,
      split: { column: 'small' },
      options: { failOnEmptySource: false },
      once: { recreateTarget: true },
    },
    { load: 'upsert', key, rejects, columns: [{ name: 'day', checkNull: true }] },
    { load: 'append', columns: [{ name: 'day', checkNull: true }], source: { limit: 5, offset: 2 } },
    { source: { offset: 2, filter: `${id} > 0` }, target: { scope: '1 = 1' } },
    { source: { limit: 0 }, options: { refreshBy: 'delete' } },
    {
      load: 'incremental_upsert',
      key,
      incremental,
      source: {
        table: undefined,
        query: `SELECT * FROM ${table} WHERE $incremental(${dialect.identifier('changed')})$`,
      },
    },
    { load: 'match', ifExists: 'reject', rejects },
    { load: 'match', ifExists: 'delete', ifNotExists: 'reject' },
    { load: 'scd2', scd: { overwrite: ['amount'], surrogateKey: 'version_id' } },
    { load: 'scd2', key, scd: dated },
    {
      load: 'scd2',
      incremental,
      scd: { ...dated, effectiveColumn: 'day', overwriteScope: 'current', columns: { validTo: null } },
    },
  ];
}

/**
 * Every statement that the shared code makes in this dialect: each scenario is planned, run into a new table, run
 * again after the source has grown, and verified. No server is needed. What a session or a catalogue says is not here.
 */
export async function generatedStatements(dialect: Dialect, capabilities: TargetCapabilities): Promise<string[]> {
  const statements = new Set(generatedQueries(dialect));
  const staging = await openStaging(await tempFolder());
  const cancel = new AbortController().signal;
  const declared = (types: Record<string, string>): Column[] =>
    Object.entries(types).map(([name, type]) => ({ ...dialect.declaredAs(name, type), nullable: name !== 'id' }));

  for (const { once, source, target, ...settings } of scenarios(dialect)) {
    const database = new RecordingDatabase(dialect, statements);
    database.tables.set('t', declared(TYPES));
    database.primaryKey = ['id'];
    database.bound = BOUNDS[settings.incremental?.column ?? 'id'] ?? '';
    if (settings.load === 'delete' || settings.load === 'incremental_delete' || settings.load === 'match')
      database.tables.set('copy', declared(TYPES));
    const registry = { ...connectors, postgres: database.connector(capabilities) };
    const configs: Record<string, Connection> = { db: { type: 'postgres', host: '127.0.0.1' } };
    const connections = new Connections(registry, configs);
    const mapping = withName(
      mappingSchema.parse({
        source: { connection: 'db', table: 't', ...source },
        target: { connection: 'db', table: 'copy', nameCase: 'keep', ...target },
        ...settings,
      }),
    );
    const run = async (options?: RunOptions): Promise<void> => {
      for (const statement of (await previewRun({ mapping, options }, connections)).statements)
        statements.add(statement);
      const { error } = await runLocally(
        { mapping, connections: configs, options },
        { connectors: registry, staging, concurrency: 1, lockPatienceMs: 0 },
        { cancel, onProgress: () => undefined, onRetry: () => undefined },
      );
      if (error) throw new Error(`${JSON.stringify(settings)}: ${error.message}`);
    };
    await run();
    database.tables.set('t', declared({ ...TYPES, amount: 'decimal(14,4)', added: 'integer' }));
    await run();
    if (once) await run(once);
    if (['upsert', 'upsert_soft_delete', 'scd2', 'incremental_upsert'].includes(String(settings.load))) {
      await verifyMapping({ mapping, connections: configs }, { connectors: registry, cancel });
    }
    if (settings.incremental) await setWatermark(mapping, connections, database.bound);
    if (settings.rejects) {
      const columns = Object.entries(REJECT_COLUMNS).map(([name, { kind }]) => dialect.declaredAs(name, kind));
      database.tables.set('copy_rejects', columns);
      await readRejects(mapping, connections, 10, () => Promise.resolve());
    }
  }
  return [...statements];
}
