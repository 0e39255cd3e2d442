import { type Column, type ColumnType, itemAt, type TableId, type TableName, type TableVersion, TEXT } from '#model';
import type { Row } from '#sql';
import {
  beginsWithAny,
  type Catalog,
  groupConstraints,
  queryTexts,
  type SchemaRelation,
  type TableAccess,
  type TableKeys,
} from '#kits/database/session';
import { postgresDialect as dialect, textLiteral } from './dialect.js';
import { checkRights } from './rights.js';
import { enumerationsOf } from './enum-catalog.js';
import { MONEY_SCALE, moneyColumn } from './money.js';
import { TABLES, type TableQueries } from './table-oid.js';
import { tableVersionOf } from './table-version.js';

interface Field {
  name: string;
  dataTypeID: number;
  dataTypeModifier: number;
}

interface Queries extends TableQueries {
  /** Runs a query for some items. A shared session runs it once for the items of all that wait for this kind. */
  queryFor(kind: string, items: string[], sqlOf: (items: string[]) => string): Promise<Row[]>;
  query(sql: string): Promise<Row[]>;
  fieldsOf(sql: string): Promise<Field[]>;
  readonly lasting: Map<string, Row>;
}

/** Objects that come with the server have smaller oids than this. */
export const FIRST_USER_OID = 16_384;

const IS_INHERITED = "(relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid))";

/**
 * Whether this login could truncate the table, drop its indexes and fill it by COPY, with the same effect as an INSERT
 * and with no trigger seeing the DDL. The last line is what a second session needs to watch the first.
 */
export const TAKES_CHUNKS = `(relkind = 'r' AND pg_has_role(relowner, 'USAGE')
  AND NOT (relhastriggers OR relhasrules OR relhassubclass OR relispartition OR relrowsecurity)
  AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtenabled <> 'D')
  AND current_setting('track_activities')::boolean AND session_user = current_user)`;

/** Before version 14, a range of pages is found only by scanning all of them. A login may also have too few sessions. */
const DIVISIBLE_BYTES = `CASE WHEN current_setting('server_version_num')::int < 140000
    OR EXISTS (SELECT FROM pg_roles WHERE rolname = session_user AND rolconnlimit BETWEEN 0 AND 10) THEN NULL
  WHEN relkind = 'p' THEN (SELECT sum(pg_relation_size(relid)) FROM pg_partition_tree(c.oid)) ELSE pg_relation_size(c.oid) END`;

const IS_SMALL = `relkind IN ('r', 'm') AND NOT relhassubclass AND pg_table_size(c.oid) <= 1024 * 1024`;

/**
 * The element type `e` of an array `t`. Types such as `box`, whose arrays are not comma-separated,
 * are left out.
 */
const ELEMENT_TYPE = `CASE WHEN e.typarray = t.oid AND e.typdelim = ',' THEN
  CASE e.typtype WHEN 'd' THEN format_type(e.typbasetype, e.typtypmod) ELSE format_type(e.oid, modifier) END END`;

/** The type of an array. Elements that no list type can represent exactly are kept as text. */
function arrayOf(elementType: string): ColumnType {
  const element = dialect.columnType(elementType === 'money' ? 'numeric' : elementType);
  return { kind: 'other', arrayOf: ['json', 'other', 'text'].includes(element.kind) ? TEXT : element };
}

export class PostgresCatalog implements Catalog {
  constructor(private readonly session: Queries) {}

  async identity(): Promise<string> {
    // Replicas share the system identifier. Hosted servers may deny access to it.
    const allowed = await this.lastingText("SELECT has_function_privilege('pg_control_system()', 'EXECUTE')");
    const system = allowed === 't' ? '(pg_control_system()).system_identifier' : "''";
    return this.lastingText(`SELECT ${system} || '/' || current_database()`);
  }

  location(): Promise<string> {
    // A restored backup has its original's system identifier, but another start time.
    return this.lastingText("SELECT pg_postmaster_start_time() || '/' || current_database()");
  }

  searchPath(): Promise<string[]> {
    return queryTexts(this.session, 'SELECT unnest(current_schemas(false))');
  }

  schemas(): Promise<string[]> {
    return queryTexts(this.session, 'SELECT nspname FROM pg_namespace');
  }

  async tables(schema: string, prefixes = ['']): Promise<string[]> {
    const rows = await this.session.queryFor(
      `tables of ${schema}`,
      prefixes,
      (all) =>
        `SELECT relname FROM ${TABLES} WHERE nspname = ${textLiteral(schema)} AND ${beginsWithAny(dialect, 'relname', all)}`,
    );
    return rows.map(([name]) => String(name));
  }

  /**
   * Lists tables and views. Partitions are left out, since their rows are read through the parent.
   */
  async relationsIn(schemas: string[]): Promise<SchemaRelation[]> {
    const listed = schemas.map(textLiteral);
    const rows = await this.session.query(
      `WITH RECURSIVE family (ancestor, child) AS (
         SELECT c.oid, inhrelid FROM pg_class c JOIN pg_inherits ON inhparent = c.oid WHERE relkind = 'r'
         UNION SELECT ancestor, inhrelid FROM family JOIN pg_inherits ON inhparent = child)
       SELECT nspname, relname, relkind IN ('v', 'm'), descendants,
         EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e') FROM ${TABLES} LEFT JOIN (
         SELECT ancestor, json_agg(json_build_object('schema', nspname, 'name', relname) ORDER BY nspname, relname) AS descendants
         FROM ${TABLES} JOIN family ON child = c.oid GROUP BY ancestor) inherited ON ancestor = c.oid
       WHERE ${dialect.isAmong('nspname', listed)} AND NOT relispartition`,
    );
    return rows.map(([schema, name, isView, descendants, ofExtension]) => ({
      schema: String(schema),
      name: String(name),
      kind: isView === 't' ? 'view' : 'table',
      ...(ofExtension === 't' && { ofExtension: true }),
      ...(descendants && { descendants: JSON.parse(descendants) as Required<TableName>[] }),
    }));
  }

  /** A table that was never analyzed is judged by its size, and a partitioned one by its partitions. */
  rowEstimatesQuery(schemas: string[]): string {
    const listed = schemas.map(textLiteral);
    return `SELECT nspname, c.relname, (
        SELECT sum(CASE WHEN reltuples > 0 THEN reltuples ELSE pg_relation_size(p.oid) / 100 END)::bigint FROM pg_class p
        WHERE p.relkind = 'r' AND p.oid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid) WHERE c.relkind = 'p')))
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE ${dialect.isAmong('nspname', listed)} AND c.relkind IN ('r', 'p') AND NOT c.relispartition`;
  }

  checkRights(schema: string, existing: string[]): Promise<void> {
    return checkRights(this.session, schema, existing);
  }

  async access(table: Required<TableName>): Promise<TableAccess> {
    const [[hidesRows, isInherited, takesChunks, bytes, isSmall, unreadable] = []] = await this.session.queryAbout(
      table,
      (oid) =>
        `SELECT row_security_active(c.oid), ${IS_INHERITED}, ${TAKES_CHUNKS}, ${DIVISIBLE_BYTES}, ${IS_SMALL},
         (SELECT json_agg(attname) FROM pg_attribute
          WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND NOT has_column_privilege(attrelid, attnum, 'SELECT'))
       FROM pg_class c WHERE c.oid = ${oid}`,
    );
    return {
      hidesRows: hidesRows === 't',
      isInherited: isInherited === 't',
      takesChunks: takesChunks === 't',
      divisibleBytes: Number(bytes),
      isSmall: isSmall === 't',
      unreadable: JSON.parse(unreadable ?? '[]') as string[],
    };
  }

  /** `target.structure: full` makes a table anew to partition it, or to give it a parent or a generated column. */
  async tableId(table: Required<TableName>): Promise<TableId | undefined> {
    const [[id] = []] = await this.session.queryAbout(
      table,
      (oid) =>
        `SELECT oid FROM pg_class c WHERE oid = ${oid} AND relkind = 'r'
         AND NOT EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent))
         AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '')`,
    );
    return id ? { database: await this.identity(), id } : undefined;
  }

  tableVersion(table: Required<TableName>): Promise<TableVersion> {
    return tableVersionOf(this.session, table);
  }

  async tableColumns(table: Required<TableName>): Promise<Column[] | null> {
    const rows = await this.session.queryAbout(
      table,
      (oid) =>
        `SELECT attname, atttypid, atttypmod, attnotnull, attgenerated,
         (SELECT collnamespace::regnamespace || '.' || quote_ident(collname) FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)
       FROM pg_attribute
       WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    );
    if (rows.length === 0) return null;
    const columns = await this.columnsOf(
      rows.map(([name, type, modifier]) => ({
        name: String(name),
        dataTypeID: Number(type),
        dataTypeModifier: Number(modifier),
      })),
    );
    return columns.map((column, index) => {
      const [, , , notNull, generated, collation] = itemAt(rows, index);
      return {
        ...column,
        nullable: notNull !== 't',
        ...(generated ? { generated: true } : {}),
        ...(collation ? { collation } : {}),
      };
    });
  }

  async queryColumns(sql: string): Promise<Column[]> {
    const fields = await this.session.fieldsOf(`${sql} LIMIT 0`);
    return fields.length === 0 ? [] : this.columnsOf(fields);
  }

  async keys(table: Required<TableName>, ownRowsOnly = false): Promise<TableKeys> {
    // A primary key does not cover the rows of tables that inherit from this one. A foreign key
    // from or to a partition also joins the partitioned table.
    const found = await this.session.queryAbout(
      table,
      (oid) =>
        `SELECT attname, k.place, indisprimary AND (${ownRowsOnly} OR NOT ${IS_INHERITED}),
         CASE WHEN indisunique AND indpred IS NULL AND indexprs IS NULL THEN (SELECT relname FROM pg_class WHERE oid = indexrelid) END,
         NULL::name, indexrelid
       FROM pg_index JOIN pg_class c ON c.oid = indrelid CROSS JOIN unnest(indkey) WITH ORDINALITY AS k (number, place)
       JOIN pg_attribute ON attrelid = indrelid AND attnum = k.number
       WHERE indrelid = ${oid} AND indisvalid AND k.place <= indnkeyatts
       UNION ALL SELECT relname, NULL, NULL, NULL, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), oid
       FROM pg_class WHERE oid = ANY (ARRAY(
         SELECT unnest(ARRAY[confrelid, pg_partition_root(confrelid)::oid]) FROM pg_constraint WHERE contype = 'f'
         AND conrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(${oid})) || ${oid})))
       ORDER BY 6, 2`,
    );
    const rows = found.filter(([, place]) => place !== null);
    return {
      primaryKey: rows.filter(([, , primary]) => primary === 't').map(([name]) => String(name)),
      constraints: groupConstraints(rows.flatMap(([column = null, , , name]) => (name ? [[name, column]] : []))),
      indexed: rows.filter(([, place]) => place === '1').map(([name]) => String(name)),
      joinedTo: found.flatMap(([name, , , , schema]) => (schema ? [{ schema, name: String(name) }] : [])),
    };
  }

  private async lastingText(sql: string): Promise<string> {
    const { lasting } = this.session;
    const row = lasting.get(sql) ?? itemAt(await this.session.query(sql), 0);
    lasting.set(sql, row);
    return String(row[0]);
  }

  /**
   * Describes the fields' types. A domain counts as its base type. The reg* types are not copied by name,
   * since their numbers mean nothing in another database.
   */
  private async typesOf(fields: Field[]): Promise<Row[]> {
    const { lasting } = this.session;
    const types = fields.map((field) => `${field.dataTypeID}::oid, ${field.dataTypeModifier}`);
    const known = types.map((type) => lasting.get(type));
    if (known.every((row) => row !== undefined)) return known;
    const rows = await this.session.query(
      `WITH RECURSIVE field (place, type, modifier) AS (
         VALUES ${types.map((type, place) => `(${place}, ${type})`).join(', ')}
         UNION ALL SELECT place, typbasetype, typtypmod FROM field JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
       SELECT format_type(type, modifier), t.typnamespace = 'pg_catalog'::regnamespace
         AND e.typtype IN ('b', 'r', 'm') AND e.typreceive <> 0 AND e.typname !~ '^(reg|pg_)', ${MONEY_SCALE},
         ${ELEMENT_TYPE}
       FROM field JOIN pg_type t ON t.oid = type AND t.typtype <> 'd'
       JOIN pg_type e ON e.oid = coalesce(nullif(t.typelem, 0), t.oid) ORDER BY place`,
    );
    for (const [place, row] of rows.entries()) {
      // The server's own types never change, but the scale of money follows a setting.
      const isFixed = itemAt(fields, place).dataTypeID < FIRST_USER_OID && row[1] === 't' && row[0] !== 'money';
      if (isFixed) lasting.set(itemAt(types, place), row);
    }
    return rows;
  }

  private async columnsOf(fields: Field[]): Promise<Column[]> {
    const rows = await this.typesOf(fields);
    const ownTypes = fields.filter((_, index) => itemAt(rows, index)[1] !== 't').map(({ dataTypeID }) => dataTypeID);
    const enumerations = await enumerationsOf(this.session, ownTypes, () => this.identity());
    return fields.map(({ name, dataTypeID }, index) => {
      const [typeName, builtIn, moneyScale, elementType] = itemAt(rows, index);
      const native = { system: dialect.system, name: String(typeName), builtIn: builtIn === 't' };
      const column = {
        name,
        nullable: true,
        type: elementType ? arrayOf(elementType) : dialect.columnType(native.name),
        native,
      };
      if (enumerations.has(dataTypeID)) return { ...column, enumeration: enumerations.get(dataTypeID) };
      return native.name === 'money' ? moneyColumn(column, Number(moneyScale)) : column;
    });
  }
}
