import { randomBytes } from 'node:crypto';
import type { TypeName } from '#connector-api';
import { checkSource, verifyMapping } from '#engine';
import { type Connection, type Connector, messageOf, MillraceError, parseTableName, TEXT } from '#model';
import type { Fixture, TextRow } from '../fixture.js';
import { firstRows, hardValues } from '../sample-rows.js';
import { CURSOR_CHECKS, SOURCE_CHECKS } from '../source-checks.js';
import { STATE_CHECKS, TARGET_CHECKS } from '../target-checks.js';
import { SAMPLE, TESTED, Workbench } from '../workbench.js';
import { type Outcome, outcomeOf } from './finding.js';
import { LOAD_CHECKS } from './load-checks.js';

type Check = (bench: Workbench) => Promise<void>;

const ROW_COUNT = 40;
const TYPES: TypeName[] = [
  'text',
  'varchar(30)',
  'smallint',
  'integer',
  'bigint',
  'decimal(31,10)',
  'real',
  'double',
  'boolean',
  'binary',
  'date',
  'time',
  'timestamp',
  'timestamptz',
  'uuid',
  'json',
];

/**
 * Runs the conformance suite in a schema of the user's own server. Each check makes a table with a new name, and
 * removes it. The checks of secrets are left out, since a wrong password can lock an account.
 */
export async function* scratchChecks(
  connector: Connector,
  config: Connection,
  schema: string,
): AsyncGenerator<Outcome> {
  const inTable = (types: TypeName[], check: Check): Promise<void> =>
    inOwnTable(connector, config, schema, types, check);
  const simple = (check: Check) => (): Promise<void> => inTable(['varchar(30)'], check);

  const rights = await outcomeOf(`makes, fills and drops a table in "${schema}"`, simple(mayWrite), isUnsupported);
  yield rights;
  if (rights.status !== 'ok') return;
  for (const [name, check] of Object.entries(TARGET_CHECKS)) {
    yield outcomeOf(name, () =>
      inTable(TYPES, check).catch(async (error: unknown) => {
        const failures: string[] = [];
        for (const type of TYPES)
          await inTable([type], check).catch((own) => failures.push(`${type}: ${messageOf(own)}`));
        throw failures.length > 0 && failures.length < TYPES.length ? new Error(failures.join('\n')) : error;
      }),
    );
  }
  const checks = { ...LOAD_CHECKS, ...STATE_CHECKS, ...SOURCE_CHECKS, ...CURSOR_CHECKS };
  for (const [name, check] of Object.entries(checks)) yield outcomeOf(name, simple(check));
  yield outcomeOf('can be verified', simple(verifies), isUnsupported);
  for (const feed of connector.source?.feeds ?? []) {
    // Change tracking is switched on for each table, so a new one says nothing about it.
    if (feed === 'cdc') yield outcomeOf('has the settings and grants for cdc', simple(mayCapture), () => true);
  }
}

function isUnsupported({ code }: MillraceError): boolean {
  return code === 'invalid_config';
}

function inOwnTable(
  connector: Connector,
  config: Connection,
  schema: string,
  types: TypeName[],
  check: Check,
): Promise<void> {
  const table = `${schema}.millrace_doctor_${randomBytes(6).toString('hex')}`;
  const columns = Object.fromEntries(types.map((type) => [`a_${type.replace(/\(.*/, '')}`, type]));
  const texts = [...hardValues(TEXT).filter((text) => text || !connector.target?.capabilities.emptyTextIsNull), null];
  const fixture: Fixture = {
    connection: { ...config, usage: undefined, ...(config.workSchema !== undefined && { workSchema: schema }) },
    table,
    target: { table },
    columns: { id: 'bigint', changed: 'timestamptz(3)', ...columns },
    values: { a_text: texts, a_varchar: texts },
    key: 'id',
    cursor: 'changed',
    rowCount: ROW_COUNT,
  };
  return Workbench.use(connector, fixture, async (bench) => {
    fixture.store = (rows) => fill(bench, rows);
    // The check's own error is the one to report, and what prevented it often prevents the removal too.
    await check(bench).catch((error: unknown) =>
      removeTable(bench).finally(() => Promise.reject(MillraceError.from(error))),
    );
    await removeTable(bench);
  });
}

function removeTable(bench: Workbench): Promise<void> {
  return bench.connections().withTarget(TESTED, async (target) => {
    if (!target.removeTable) throw new MillraceError('invalid_config', 'this type cannot remove a table again');
    await target.removeTable((await target.inspect(parseTableName(bench.fixture.table))).table);
  });
}

/** A login that may make tables and not remove them would leave them behind, so removing is tried first. */
async function mayWrite(bench: Workbench): Promise<void> {
  await bench.connections().withTarget(TESTED, async (target) => {
    await target.checkRights?.([await target.inspect(parseTableName(bench.fixture.table))]);
  });
  await removeTable(bench);
  await fill(bench);
}

const fromSample = ({ fixture }: Workbench): object => ({
  source: { connection: SAMPLE, table: SAMPLE },
  target: { connection: TESTED, table: fixture.table },
});

async function fill(bench: Workbench, rows: TextRow[] = firstRows(bench.fixture)): Promise<void> {
  bench.sample = rows;
  await bench.run(fromSample(bench));
}

async function verifies(bench: Workbench): Promise<void> {
  await fill(bench);
  const settings = { load: 'mirror', key: ['id'] };
  await bench.run(settings);
  const { status, error } = await verifyMapping(
    { mapping: bench.mapping(settings), connections: bench.configs },
    { connectors: bench.registry, cancel: new AbortController().signal },
  );
  if (status !== 'equal') throw new Error(error?.message ?? 'an exact copy was reported as different');
}

/** Makes the checks of `validate`, which create no slot. */
async function mayCapture(bench: Workbench): Promise<void> {
  const { schema = '', name } = parseTableName(bench.fixture.table);
  const table = [schema, name].map((part) => bench.connector.target?.capabilities.sql?.identifier(part)).join('.');
  await bench.run({ ...fromSample(bench), postSql: `ALTER TABLE ${table} ADD PRIMARY KEY (id)` });
  const [mapping, connections] = [bench.mapping({ load: 'cdc', key: ['id'] }), bench.connections()];
  await checkSource(mapping, await connections.inspectTarget(mapping), connections);
}
