import type { Column as Field, RowStatement, StatementOption } from 'snowflake-sdk';
import { type Column, itemAt, MillraceError, type TableName } from '#model';
import { type Catalog, groupConstraints, queryTexts, type Session, type TableKeys } from '#kits/database/session';
import { snowflakeDialect as dialect } from './dialect.js';

/** The part of a session that the catalog uses. */
interface CatalogSession extends Pick<Session, 'query'> {
  records(sqlText: string): Promise<Record<string, string | null>[]>;
  run(options: StatementOption): Promise<{ statement: RowStatement }>;
}

export class SnowflakeCatalog implements Catalog {
  constructor(private readonly session: CatalogSession) {}

  async identity(): Promise<string> {
    const sql = 'SELECT current_region(), current_account(), current_database()';
    return itemAt(await this.session.query(sql), 0).join('/');
  }

  location(): Promise<string> {
    return this.identity();
  }

  /** Also checks the database, since a login succeeds even if its database does not exist. */
  async searchPath(): Promise<string[]> {
    const [database, schema] = itemAt(await this.session.query('SELECT current_database(), current_schema()'), 0);
    if (!database) {
      throw new MillraceError('not_found', 'its "database" is not set, does not exist, or is not granted to its role');
    }
    return schema ? [schema] : [];
  }

  schemas(): Promise<string[]> {
    return queryTexts(this.session, 'SELECT schema_name FROM information_schema.schemata');
  }

  async ownSchemas(): Promise<string[]> {
    return (await this.schemas()).filter((name) => name !== 'INFORMATION_SCHEMA');
  }

  tables(schema: string): Promise<string[]> {
    const sql = `SELECT table_name FROM information_schema.tables WHERE table_schema = ${dialect.literal(schema)}`;
    return queryTexts(this.session, sql);
  }

  async tableColumns(table: Required<TableName>): Promise<Column[] | null> {
    if (!(await this.tables(table.schema)).includes(table.name)) return null;
    return (await this.describe(table)).map((described) => {
      const [type = '', collation] = String(described.type).split(' COLLATE ');
      return {
        ...columnOf(String(described.name), type),
        nullable: described['null?'] !== 'N',
        ...(described.kind === 'VIRTUAL' && { generated: true }),
        ...(collation && { collation }),
      };
    });
  }

  async queryColumns(sqlText: string): Promise<Column[]> {
    const { statement } = await this.session.run({ sqlText: `${sqlText} LIMIT 0` });
    return (statement.getColumns() ?? []).map((field) => columnOf(field.getName(), typeNameOf(field)));
  }

  async keys(table: Required<TableName>): Promise<TableKeys> {
    const described = await this.describe(table);
    const show = async (kind: 'primary' | 'unique'): Promise<(string | null)[][]> => {
      // SHOW KEYS fails on a view, so it runs only if some column is part of a key.
      if (!described.some((column) => column[`${kind} key`] === 'Y')) return [];
      const keys = await this.session.records(`SHOW ${kind.toUpperCase()} KEYS IN TABLE ${dialect.table(table)}`);
      return keys
        .toSorted((a, b) => Number(a.key_sequence) - Number(b.key_sequence))
        .map((key) => [key.constraint_name ?? null, key.column_name ?? null]);
    };
    const primary = await show('primary');
    return {
      primaryKey: primary.map(([, name]) => String(name)),
      indexed: [],
      constraints: groupConstraints([...primary, ...(await show('unique'))]),
    };
  }

  private describe(table: TableName): Promise<Record<string, string | null>[]> {
    return this.session.records(`DESCRIBE TABLE ${dialect.table(table)}`);
  }
}

function typeNameOf(field: Field): string {
  const name = field.getType().toUpperCase();
  if (name === 'FIXED') return `NUMBER(${field.getPrecision()},${field.getScale()})`;
  if (name.startsWith('TIME')) return `${name}(${field.getScale()})`;
  return { REAL: 'FLOAT', TEXT: dialect.textType }[name] ?? name;
}

function columnOf(name: string, typeName: string): Column {
  const type = dialect.columnType(typeName);
  // Vectors and structured objects and arrays are not copied by name, since CSV cannot load them.
  const builtIn = type.kind === 'json' ? !/\(|^MAP/.test(typeName) : type.kind !== 'other';
  return { name, nullable: true, type, native: { system: dialect.system, name: typeName, builtIn } };
}
