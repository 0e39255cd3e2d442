import { Readable } from 'node:stream';
import { connectors } from '#connectors';
import {
  type Column,
  type CommitPlan,
  type Connector,
  type LoadResult,
  type Plan,
  type State,
  type TableName,
  type TargetCapabilities,
  type TargetInspection,
} from '#model';
import type { Dialect, Row } from '#sql';
import type { Catalog, CopyQuery, ReadingSession, WritingSession } from '#kits/database/session';
import { SqlSource } from '#kits/database/sql-source';
import { SqlTarget } from '#kits/database/sql-target';

export const SCHEMA = 'main';

/** A database with no server. It notes each statement, and answers just enough for a run of no rows to go on. */
export class RecordingDatabase implements ReadingSession, WritingSession {
  readonly formats: ReadingSession['formats'] = ['csv'];
  readonly tables = new Map<string, Column[]>();
  readonly states: State[] = [];
  primaryKey: string[] = [];
  /** The answer to a query for a bound or a cut. */
  bound = '1';

  constructor(
    readonly dialect: Dialect,
    private readonly statements: Set<string>,
  ) {}

  readonly catalog: Catalog = {
    identity: () => Promise.resolve('recorded'),
    location: () => Promise.resolve('recorded'),
    searchPath: () => Promise.resolve([SCHEMA]),
    schemas: () => Promise.resolve([SCHEMA]),
    tables: () => Promise.resolve([...this.tables.keys()]),
    tableColumns: ({ name }) => Promise.resolve(this.tables.get(name) ?? null),
    queryColumns: (sql) => this.query(sql).then(() => [...this.tables.values()][0] ?? []),
    keys: () => Promise.resolve({ primaryKey: this.primaryKey, indexed: this.primaryKey, constraints: {} }),
  };

  query(sql: string): Promise<Row[]> {
    this.statements.add(sql);
    if (sql.startsWith('SELECT count('))
      return Promise.resolve([Array(9).fill(sql.startsWith('SELECT count(*') ? '0' : '9') as Row]);
    if (/^SELECT 1 FROM \S*_millrace_work/.test(sql)) return Promise.resolve([['1']]);
    const asksValue = /\) (highest|stepped|marked\b.*)$/.test(sql) || sql.includes(`FROM ${this.dialect.oneRow}`);
    return Promise.resolve(asksValue ? [[this.bound, this.bound]] : []);
  }

  execute(sql: string): Promise<number> {
    this.statements.add(sql);
    const [, created] = /^CREATE .*?TABLE \S*?(_millrace_\w+)/.exec(sql) ?? [];
    // A probe for whether DDL can be rolled back finds that it can.
    if (created && !created.startsWith('_millrace_p_')) this.tables.set(created, []);
    return Promise.resolve(1);
  }

  copyOut({ columns, from }: CopyQuery): AsyncIterable<Uint8Array> {
    const values = columns.map(({ expression, column }) => this.dialect.toText(expression, column));
    this.statements.add(`SELECT ${values.join(', ')} ${from}`);
    return Readable.from([]);
  }

  copyIn = (): Promise<number> => Promise.resolve(0);
  pin = (): Promise<void> => Promise.resolve();
  close = (): Promise<void> => Promise.resolve();
  storagePartitions = (): Promise<null> => Promise.resolve(null);

  connector(capabilities: TargetCapabilities): Connector {
    return {
      ...connectors.postgres,
      test: () => Promise.resolve(),
      source: { open: () => Promise.resolve(new SqlSource(this)) },
      target: { capabilities, open: () => Promise.resolve(new RememberingTarget(this)) },
    };
  }
}

/** Keeps the table and the state that a commit would have left. */
class RememberingTarget extends SqlTarget {
  constructor(private readonly database: RecordingDatabase) {
    super(database);
  }

  override async inspect(table: TableName, runId?: string): Promise<TargetInspection> {
    return { ...(await super.inspect(table, runId)), states: this.database.states };
  }

  override async commit(plan: Plan, commit: CommitPlan, rowsByRead: number[]): Promise<LoadResult[]> {
    const results = await super.commit(plan, commit, rowsByRead);
    const { tables, states } = this.database;
    for (const { stateKey, tableChange: change, nextState, expectedVersion } of commit.loads) {
      const { name } = stateKey.table;
      const present = tables.get(name) ?? [];
      const widened = (old: Column): Column =>
        ('widen' in change && change.widen.find((one) => one.name === old.name)) || old;
      tables.set(name, change.kind === 'create' ? change.columns : [...present.map(widened), ...change.add]);
      states[0] = { ...nextState, mapping: stateKey.mapping, version: expectedVersion + 1 };
    }
    return results;
  }
}
