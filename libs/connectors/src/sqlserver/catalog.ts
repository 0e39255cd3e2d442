import { type Column, itemAt, type ListedTable, MillraceError, type TableName, type TableVersion } from '#model';
import type { Row } from '#sql';
import { groupConstraints, queryTexts, type Session, type TableKeys } from '#kits/database/session';
import { type Synonym, type SynonymCatalog, synonymOf } from '#kits/database/synonyms';
import { IDENTITY, KEY_PREFIX_COLUMN, sqlServerDialect as dialect } from './dialect.js';
import { codeOfNumber } from './errors.js';
import { columnTypeOf, EXACT_COLLATION, isCopiedAsItIs } from './types.js';

/**
 * An alias type is reported as its base type. A CLR type has no base type, so its own name is used.
 */
const COLUMN_FACTS = `c.name, coalesce(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)), c.max_length,
  c."precision", c.scale, c.is_nullable, c.collation_name`;

export function objectId(table: TableName): string {
  return `OBJECT_ID(${dialect.literal(dialect.table(table))})`;
}

export class SqlServerCatalog implements SynonymCatalog {
  constructor(private readonly session: Pick<Session, 'query'>) {}

  /** Identifies the database by its Service Broker id, which survives a failover or a restore. */
  identity(): Promise<string> {
    return this.text("SELECT CONCAT(service_broker_guid, ' ', name) FROM sys.databases WHERE name = DB_NAME()");
  }

  location(): Promise<string> {
    return this.text("SELECT CONCAT(CAST(SERVERPROPERTY('ServerName') AS nvarchar(256)), ' ', DB_NAME())");
  }

  async searchPath(): Promise<string[]> {
    return [...new Set([...(await queryTexts(this.session, 'SELECT SCHEMA_NAME()')), 'dbo'])];
  }

  schemas(): Promise<string[]> {
    return queryTexts(this.session, 'SELECT name FROM sys.schemas');
  }

  /** Excludes the schemas of `guest`, the catalog and the fixed roles. */
  ownSchemas(): Promise<string[]> {
    return queryTexts(
      this.session,
      'SELECT name FROM sys.schemas WHERE schema_id = 1 OR schema_id BETWEEN 5 AND 16383',
    );
  }

  async tables(schema: string): Promise<string[]> {
    return (await this.relations(schema)).map(({ name }) => name);
  }

  /**
   * Uses NOLOCK, since the query would otherwise wait for every transaction that has created or
   * altered a table.
   */
  async relations(schema: string): Promise<Pick<ListedTable, 'name' | 'kind'>[]> {
    const rows = await this.session.query(
      `SELECT name, type_desc FROM sys.objects WITH (NOLOCK)
       WHERE schema_id = SCHEMA_ID(${dialect.literal(schema)}) AND type IN ('U', 'V') AND is_ms_shipped = 0`,
    );
    return rows.map(([name, type]) => ({ name: String(name), kind: type === 'VIEW' ? 'view' : 'table' }));
  }

  async synonyms(schema: string, name: string): Promise<Synonym[]> {
    const part = (place: number): string => `PARSENAME(base_object_name, ${place})`;
    const rows = await this.session.query(
      `SELECT name, coalesce(OBJECT_SCHEMA_NAME(OBJECT_ID(base_object_name)), ${part(2)}, SCHEMA_NAME()), ${part(1)},
         coalesce(${part(4)}, NULLIF(${part(3)}, DB_NAME()))
       FROM sys.synonyms WHERE schema_id = SCHEMA_ID(${dialect.literal(schema)}) AND LOWER(name) = LOWER(${dialect.literal(name)})`,
    );
    return rows.map(synonymOf);
  }

  async tableColumns(table: Required<TableName>): Promise<Column[] | null> {
    const rows = await this.session.query(
      `SELECT ${COLUMN_FACTS}, c.is_identity, CASE WHEN c.is_computed = 1 OR c.generated_always_type > 0 THEN 1 ELSE 0 END
       FROM sys.columns c WHERE c.object_id = ${objectId(table)} AND c.is_hidden = 0 ORDER BY c.column_id`,
    );
    const columns = rows
      .map(columnOf)
      .filter(({ name, generated }) => !generated || !name.startsWith(KEY_PREFIX_COLUMN));
    return columns.length === 0 ? null : columns;
  }

  async tableVersion(table: Required<TableName>): Promise<Partial<TableVersion>> {
    const rows = await this.session.query(
      `SELECT c.object_id, c.name, c.column_id FROM sys.columns c JOIN sys.tables t ON t.object_id = c.object_id
       WHERE c.object_id = ${objectId(table)} ORDER BY c.column_id`,
    );
    const [[id] = []] = rows;
    return id ? { id, columns: rows.map(([, name, number]) => ({ name: String(name), id: String(number) })) } : {};
  }

  /**
   * Describes a query's columns. The server's function returns errors as rows, so they are thrown
   * here.
   */
  async queryColumns(sql: string): Promise<Column[]> {
    const rows = await this.session.query(
      `SELECT c.error_number, c.error_message, ${COLUMN_FACTS}
       FROM sys.dm_exec_describe_first_result_set(${dialect.literal(sql)}, NULL, 0) c ORDER BY c.column_ordinal, c.error_number`,
    );
    const [number, message] = rows.find(([number]) => number !== null) ?? [];
    if (number) throw new MillraceError(codeOfNumber(Number(number)), String(message));
    return rows.map((row) => columnOf(row.slice(2)));
  }

  async keys(table: Required<TableName>): Promise<TableKeys> {
    const rows = await this.session.query(
      `SELECT i.name, c.name, i.is_primary_key, i.is_unique, k.key_ordinal FROM sys.indexes i
       JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
       JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
       WHERE i.object_id = ${objectId(table)} AND i.type IN (1, 2, 7) AND k.key_ordinal > 0 AND i.has_filter = 0 AND i.is_disabled = 0
       ORDER BY i.index_id, k.key_ordinal`,
    );
    const namesWhere = (fact: number): string[] => rows.flatMap((row) => (row[fact] === '1' ? [String(row[1])] : []));
    return {
      primaryKey: namesWhere(2),
      indexed: [...new Set(namesWhere(4))],
      constraints: groupConstraints(rows.filter(([, , , unique]) => unique === '1')),
    };
  }

  private async text(sql: string): Promise<string> {
    return itemAt(await queryTexts(this.session, sql), 0);
  }
}

function columnOf([name, base, bytes, precision, scale, nullable, collation, identity, computed]: Row): Column {
  const typeName = typeNameOf(String(base), Number(bytes), Number(precision), Number(scale));
  return {
    name: name ?? '',
    nullable: nullable !== '0',
    type: columnTypeOf(typeName),
    native: { system: dialect.system, name: typeName, builtIn: isCopiedAsItIs(typeName) },
    ...(collation && collation !== EXACT_COLLATION && { collation }),
    ...(identity === '1' && { attributes: IDENTITY, isFixed: true }),
    ...((computed === '1' || typeName === 'rowversion') && { generated: true }),
  };
}

function typeNameOf(base: string, bytes: number, precision: number, scale: number): string {
  if (base === 'timestamp') return 'rowversion';
  if (base === 'decimal' || base === 'numeric') return `decimal(${precision},${scale})`;
  if (/^(time|datetime2|datetimeoffset)$/.test(base)) return `${base}(${scale})`;
  if (!/^n?(var)?(char|binary)$/.test(base)) return base;
  return `${base}(${bytes < 0 ? 'max' : Math.max(base.startsWith('n') ? bytes / 2 : bytes, 1)})`;
}
