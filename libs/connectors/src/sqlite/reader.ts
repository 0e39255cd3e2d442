import { isUtf8 } from 'node:buffer';
import {
  type Column,
  MillraceError,
  type Partition,
  type PreparedRead,
  type ReadPlan,
  type ReadRequest,
  type TableName,
} from '#connector-api';
import {
  type ChunkFormat,
  type CopyQuery,
  type ReadingSession,
  type Snapshots,
  type SourceStructure,
  SqlSource,
  type StructureScope,
} from '#connector-api/database';
import { parseRows } from '#connector-api/values';
import { SqliteCatalog } from './catalog.js';
import { joined } from './dialect.js';
import { CHANGED_VALUE, type StoredTable } from './process/requests.js';
import { SqliteSession } from './session.js';
import { HOLD_SNAPSHOT, RELEASE_SNAPSHOT, storedTable } from './stored-table.js';
import { describeStructure } from './structure/describe-structure.js';
import { toText, typedText } from './text-form.js';
import { ValueSurvey } from './value-survey.js';

const CHANGED_TYPE = `millrace_fail('plan_outdated', '${CHANGED_VALUE}')`;

/** Added to the context of a read that takes all the rows of a table, and plain columns of it. */
type WholeTable = { wholeTable: string; sourceColumns: string[]; from: string };

export class SqliteSource extends SqlSource {
  constructor(private readonly reader: SqliteReader) {
    super(reader);
  }

  /** Reads one partition, since no two sessions can share a snapshot of a file. */
  override async prepare(request: ReadRequest): Promise<PreparedRead> {
    const read = await super.prepare({ ...request, extractors: 1, mostExtractors: undefined });
    const context = read.context as { expressions: string[]; from: string };
    const warnings = new Set(read.warnings);
    // A masked value may also be in another column, so a mapping with a mask shows none.
    const showsValues = !read.columns.some(({ mask }) => mask);
    for (const [at, column] of read.columns.entries()) {
      const shown = showsValues ? { value: context.expressions[at] ?? '', from: context.from } : undefined;
      const warning = await this.reader.survey.warningFor(column, shown);
      if (warning) warnings.add(warning);
    }
    read.warnings = [...warnings];
    const { table, columns } = await this.relationOf(request.selection);
    // A column may be named in another letter case, but it keeps the very object of its native type.
    const sourceColumns = read.columns.flatMap(
      ({ native }) => columns.find((one) => one.native === native)?.name ?? [],
    );
    const isWhole = table && context.from === `FROM ${this.reader.dialect.table(table)} WHERE 1 = 1`;
    const arePlain = sourceColumns.length === read.columns.length && !request.incremental;
    if (!isWhole || !arePlain || !read.columns.every((column) => this.reader.survey.isUsual(column))) return read;
    const whole: WholeTable = { ...context, wholeTable: table.name, sourceColumns };
    return { ...read, context: whole, formats: ['pg-binary', ...read.formats] };
  }

  override async *read(read: ReadPlan, partition: Partition): AsyncGenerator<Uint8Array> {
    yield* read.format === 'pg-binary' ? this.readWhole(read) : super.read(read, partition);
  }

  private async *readWhole(read: ReadPlan): AsyncGenerator<Uint8Array> {
    const { reader } = this;
    const { wholeTable, sourceColumns, from } = read.context as WholeTable;
    const sources = read.columns.map((column, at) => ({ ...column, name: sourceColumns[at] ?? '' }));
    const columns = sources.map((column) => ({ expression: reader.dialect.identifier(column.name), column }));
    await reader.execute(HOLD_SNAPSHOT);
    yield* reader.copyOut({ columns, from }, await storedTable(reader, wholeTable, sources));
    await reader.execute(RELEASE_SNAPSHOT);
  }
}

export class SqliteReader extends SqliteSession implements ReadingSession {
  readonly formats: ChunkFormat[] = ['csv'];
  readonly survey: ValueSurvey = new ValueSurvey(this);
  readonly catalog: SqliteCatalog = new SurveyingCatalog(this, this.survey);
  readonly snapshots: Snapshots = { hold: async () => void (await this.execute(HOLD_SNAPSHOT)) };

  /** SQLite builds each line itself, and hands it over as bytes. With `binary`, the rows are PostgreSQL's COPY data. */
  async *copyOut(
    { columns, from }: Pick<CopyQuery, 'columns' | 'from'>,
    binary?: StoredTable,
  ): AsyncGenerator<Uint8Array> {
    const line = joined(
      columns.map(({ expression, column }) => fieldOf(expression, column)),
      ',',
    );
    await this.call('beginRead', `SELECT CAST(${line} || char(10) AS BLOB) AS line ${from}`, binary);
    for (let next = this.call('read'), piece; (piece = await next);) {
      // SQLite goes on while this piece is staged. If the read is given up, nobody waits for the next.
      (next = this.call('read')).catch(() => undefined);
      if (!binary && !isUtf8(piece)) throw invalidText(piece, columns);
      yield piece;
    }
  }

  describeStructure(scope: StructureScope): Promise<SourceStructure> {
    return describeStructure(this, scope);
  }
}

/** Describes columns by the values that they hold, which need not have the declared type. */
class SurveyingCatalog extends SqliteCatalog {
  constructor(
    session: SqliteSession,
    private readonly survey: ValueSurvey,
  ) {
    super(session);
  }

  override async tableColumns(table: Required<TableName>): Promise<Column[] | null> {
    const declared = await super.tableColumns(table);
    if (!declared) return null;
    const { primaryKey } = await this.keys(table);
    const columns = declared.map((column) =>
      primaryKey.includes(column.name) ? { ...column, nullable: false } : column,
    );
    return this.survey.typed(columns, this.session.dialect.table(table), table.name);
  }

  override async queryColumns(sql: string): Promise<Column[]> {
    return this.survey.typed(await super.queryColumns(sql), `(${sql})`);
  }
}

/** The file may have been written since its types were found, so each value is checked again as it is read. */
function fieldOf(value: string, column: Column): string {
  const { type } = column;
  const quoted = (text: string): string =>
    `'"' || ${['text', 'json', 'other'].includes(type.kind) ? `replace(${text}, '"', '""')` : text} || '"'`;
  if (type.kind === 'text' && type.length === null) return `ifnull(${quoted(toText(value, column))}, 'NULL')`;
  return `coalesce(${quoted(typedText(value, type))}, CASE WHEN ${value} IS NULL THEN 'NULL' ELSE ${CHANGED_TYPE} END)`;
}

function invalidText(piece: Uint8Array, columns: CopyQuery['columns']): MillraceError {
  const fields = [...parseRows(Buffer.from(piece).toString('latin1'))].flat();
  const at = fields.findIndex((text) => !isUtf8(Buffer.from(text ?? '', 'latin1')));
  const { expression, column } = columns[at % columns.length] ?? {};
  return new MillraceError(
    'bad_value',
    `column "${column?.name}" holds text that is not valid UTF-8; to copy its bytes, give it the expression CAST(${expression} AS BLOB)`,
  );
}
