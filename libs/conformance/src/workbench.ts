import { join } from 'node:path';
import { parse } from 'lossless-json';
import { defineConnector, z } from '#connector-api';
import { loadConnectors } from '#connectors/load';
import { checkMapping, Connections, runLocally, sampleTable } from '#engine';
import {
  checkConfig,
  type ConfigProblem,
  type Connection,
  type Connector,
  type ConnectorRegistry,
  type ErrorCode,
  type Mapping,
  mappingSchema,
  MillraceError,
  type Run,
  runnable,
  scratchConnection,
  showPath,
  withName,
} from '#model';
import { makeScratchFolder, openStaging } from '#staging';
import type { Fixture, TextRow } from './fixture.js';

/** The names of the connections: to the system under test, to a scratch database, and to rows held in memory. */
export const [TESTED, SCRATCH, SAMPLE] = ['tested', 'scratch', 'sample'];

/** Runs mappings through the real engine, between the connector under test and a scratch database. */
export class Workbench {
  /** The rows of the only table of the connection `SAMPLE`. */
  sample: TextRow[] = [];

  private constructor(
    readonly fixture: Fixture,
    readonly connector: Connector,
    private readonly builtIn: ConnectorRegistry,
    private readonly folder: string,
  ) {}

  /** Each check starts with an empty scratch database, and so with no state. */
  static async use(connector: Connector, fixture: Fixture, check: (bench: Workbench) => Promise<void>): Promise<void> {
    const builtIn = await loadConnectors([], []);
    const scratch = await makeScratchFolder();
    await check(new Workbench(fixture, connector, builtIn, scratch.path)).finally(() => scratch.remove());
  }

  /** The fixture's connection, checked as one in a project file is. */
  get config(): Connection {
    const checked = checkConfig(this.connector.settings, { ...this.fixture.connection, type: this.connector.type });
    if (checked.problems) throw refusal("the fixture's connection", checked.problems);
    return checked.value as Connection;
  }

  connections(config: Connection = this.config): Connections {
    return new Connections(this.registry, { ...this.configs, [TESTED]: config });
  }

  /**
   * Returns a mapping that copies just the fixture's columns. It has no key, so that a row delivered twice is not
   * merged.
   */
  mapping(settings: object): Mapping {
    const written = mappingSchema.parse({
      name: 'conformance',
      source: { connection: TESTED, table: this.fixture.table },
      target: { connection: SCRATCH, table: 'copy' },
      columns: Object.keys(this.fixture.columns).map((name) => ({ name })),
      onlyListedColumns: true,
      key: [],
      options: { auditColumns: false, failOnEmptySource: false, retries: 0 },
      ...settings,
    });
    const problems = checkMapping(written, this.configs, this.registry);
    if (problems.length > 0) throw refusal('the mapping', problems);
    return runnable(withName(written));
  }

  async run(settings: object = {}): Promise<Run> {
    const staging = await openStaging(join(this.folder, 'staging'));
    const run = await runLocally(
      { mapping: this.mapping(settings), connections: this.configs },
      { connectors: this.registry, staging, concurrency: 4, lockPatienceMs: 0 },
      { cancel: new AbortController().signal, onProgress: () => undefined, onRetry: () => undefined },
    );
    if (run.error) throw new MillraceError(run.error.code as ErrorCode, `a run failed: ${run.error.message}`);
    return run;
  }

  /** What runs have loaded into the scratch database. */
  async copied(): Promise<TextRow[]> {
    const selection = { connection: SCRATCH, table: 'copy' };
    const { columns, rows } = await sampleTable(selection, Number.MAX_SAFE_INTEGER, this.connections());
    return rows.map((row) => Object.fromEntries(columns.map(({ name }, index) => [name, row[index] ?? null])));
  }

  get configs(): Record<string, Connection> {
    return {
      [TESTED]: this.config,
      [SCRATCH]: scratchConnection(this.builtIn, join(this.folder, 'scratch.db')),
      [SAMPLE]: { type: 'conformance-sample' },
    };
  }

  get registry(): ConnectorRegistry {
    const { columns, key, cursor } = this.fixture;
    const rowOf = (row: TextRow): Record<string, unknown> =>
      Object.fromEntries(
        Object.entries(row).map(([name, text]) => [name, text && columns[name] === 'json' ? parse(text) : text]),
      );
    const table = {
      columns,
      key: [key],
      cursor: hasTimeCursor(this.fixture) ? cursor : undefined,
      rows: () => this.sample.map(rowOf),
    };
    const sample = defineConnector({
      type: 'conformance-sample',
      settings: z.object({}),
      source: { identify: () => SAMPLE, tables: () => ({ [SAMPLE]: table }) },
    });
    return { ...this.builtIn, [this.connector.type]: this.connector, [sample.type]: sample };
  }
}

/** Whether the cursor is a `timestamptz`, the only kind that the table of rows in memory can declare. */
export function hasTimeCursor({ columns, cursor = '' }: Fixture): boolean {
  return columns[cursor]?.startsWith('timestamptz') === true;
}

function refusal(subject: string, problems: ConfigProblem[]): Error {
  return new Error(
    `${subject} is refused: ${problems.map(({ path, message }) => `${showPath(path)}: ${message}`).join('; ')}`,
  );
}
