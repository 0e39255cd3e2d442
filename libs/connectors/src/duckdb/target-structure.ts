import type { TableName } from '#model';
import { type ColumnSequence, type ForeignKey, PLAIN_TABLE, type TargetStructure } from '#sql';
import { queryTexts, type Session } from '#kits/database/session';

type Queries = Pick<Session, 'query' | 'dialect'>;

interface Constraint {
  table: string;
  kind: string;
  name: string;
  columns: string[];
  expression: string;
  parent: string | null;
  parentColumns: string[];
}

/** Describes a target table. DuckDB's foreign keys stay within a schema, and never cascade. */
export async function structureOf(session: Queries, table: Required<TableName>): Promise<TargetStructure> {
  const { dialect } = session;
  const { schema } = table;
  const inSchema = `database_name = current_database() AND schema_name = ${dialect.literal(schema)}`;
  const name = dialect.literal(table.name);
  const texts = await queryTexts(
    session,
    `SELECT to_json({"table": table_name, kind: constraint_type, name: constraint_name, columns: constraint_column_names,
       expression: expression, parent: referenced_table, parentColumns: referenced_column_names})
     FROM duckdb_constraints() WHERE ${inSchema} AND constraint_type <> 'NOT NULL' AND (table_name = ${name} OR lower(referenced_table) = lower(${name}))`,
  );
  const constraints = texts.map((text) => JSON.parse(text) as Constraint);
  const own = constraints.filter((one) => one.table === table.name);
  const columns = await session.query(
    `SELECT column_name, column_default FROM duckdb_columns() WHERE ${inSchema} AND table_name = ${name}`,
  );
  const indexes = (
    await session.query(
      `SELECT index_name, is_unique, sql FROM duckdb_indexes() WHERE ${inSchema} AND table_name = ${name}`,
    )
  ).map(([index, isUnique, sql]) => {
    const parts = splitList(/\((.*)\)/s.exec(String(sql))?.[1] ?? '');
    const words = parts.join().match(/"(?:[^"]|"")*"|[\p{L}\d_$]+/gu) ?? [];
    const isRead = (column: string): boolean =>
      words.some((word) =>
        [column, dialect.identifier(column)].some((one) => one.toLowerCase() === word.toLowerCase()),
      );
    const read = columns.map(([column]) => String(column)).filter(isRead);
    return { name: String(index), isUnique: isUnique === 'true', parts, columns: read };
  });
  const keys = constraints.flatMap(({ parent, table: child, name, columns, parentColumns }): ForeignKey[] => {
    if (parent === null) return [];
    const parentName = parent.toLowerCase() === table.name.toLowerCase() ? table.name : parent;
    const tables = { child: { schema, name: child }, parent: { schema, name: parentName } };
    return [
      { name, columns, parentColumns, ...tables, cascadesUpdates: false, actsOnUpdate: false, actsOnDelete: false },
    ];
  });
  const referrers = keys.filter(({ parent }) => parent.name === table.name);
  // DuckDB updates an indexed column by deleting and inserting the row, even if the value is
  // unchanged, and that fails if the row has children.
  const indexed = [...own.filter(({ kind }) => kind !== 'CHECK'), ...indexes].flatMap((one) => one.columns);
  const hasUniques = own.some(({ kind }) => kind !== 'CHECK') || indexes.length > 0;
  return {
    ...PLAIN_TABLE,
    uniques: [
      ...own
        .filter(({ kind }) => kind === 'PRIMARY KEY' || kind === 'UNIQUE')
        .map(({ name, columns }) => ({ name, columns, parts: columns.map((column) => dialect.identifier(column)) })),
      ...indexes.filter(({ isUnique }) => isUnique),
    ],
    referrers,
    foreignKeys: keys.filter(({ child }) => child.name === table.name),
    checks: own
      .filter(({ kind }) => kind === 'CHECK')
      .map(({ name, columns, expression }) => ({ name, columns: [...new Set(columns)], condition: expression })),
    defaulted: columns.flatMap(([column, value]) => (value === null ? [] : String(column))),
    restrictedColumns: referrers.length > 0 ? [...new Set(indexed)].map((name) => ({ name })) : [],
    copyableColumns: hasUniques ? await storedColumns(session, table) : undefined,
    sequences: await sequences(session, schema, columns),
  };
}

function storedColumns(session: Queries, { schema, name }: Required<TableName>): Promise<string[]> {
  const { dialect } = session;
  return queryTexts(
    session,
    `SELECT column_name FROM information_schema.columns WHERE table_catalog = current_database()
     AND table_schema = ${dialect.literal(schema)} AND table_name = ${dialect.literal(name)} AND is_generated = 'NEVER'`,
  );
}

async function sequences(session: Queries, schema: string, columns: (string | null)[][]): Promise<ColumnSequence[]> {
  const { dialect } = session;
  const found: ColumnSequence[] = [];
  for (const [column, value] of columns) {
    const [, written] = /^nextval\('(.+)'\)$/.exec(value ?? '') ?? [];
    if (written === undefined) continue;
    const [name = '', named] = written.replaceAll('"', '').split('.').reverse();
    const [[inSchema, sequence, step, limit, start, last] = []] = await session.query(
      `SELECT schema_name, sequence_name, increment_by, CASE WHEN increment_by < 0 THEN min_value ELSE max_value END, start_value, last_value
       FROM duckdb_sequences() WHERE database_name = current_database() AND lower(sequence_name) = lower(${dialect.literal(name)})
       ORDER BY lower(schema_name) = lower(${dialect.literal(named ?? schema)}) DESC, schema_name = 'main' DESC`,
    );
    if (!inSchema || !sequence) continue;
    const descending = Number(step) < 0;
    const id = dialect.literal(dialect.table({ schema: inSchema, name: sequence }));
    const [farther, nearer, reaches] = descending ? ['least', 'greatest', '<='] : ['greatest', 'least', '>='];
    const next = last === null ? start : `${last}::HUGEINT + ${step}`;
    const advance = (loaded: string): string =>
      `WITH moved AS MATERIALIZED (SELECT setval(${id}, ${farther}(CAST(${nearer}(id, ${limit}) AS BIGINT), nextval(${id}))) AS last
       FROM (SELECT ${loaded} AS id) loaded WHERE id ${reaches} ${next}) SELECT 1 FROM moved WHERE last IS NULL`;
    found.push({ name: sequence, column: String(column), descending, advance });
  }
  return found;
}

/** Splits at the commas that are outside all quotes and parentheses. */
function splitList(list: string): string[] {
  const parts = [''];
  let depth = 0;
  for (const token of list.match(/"[^"]*"|'[^']*'|[^]/g) ?? []) {
    depth += Number(token === '(') - Number(token === ')');
    if (token === ',' && depth === 0) parts.push('');
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim());
}
