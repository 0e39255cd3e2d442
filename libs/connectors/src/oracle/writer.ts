import { createHash } from 'node:crypto';
import oracledb, { type BindDefinition } from 'oracledb';
import { type Column, type EarlyChunk, itemAt, MillraceError, showValue, type TableName } from '#model';
import { PLAIN_TABLE, type TargetStructure, type WorkTable } from '#sql';
import { groupForeignKeys } from '#kits/database/foreign-keys';
import { queryTexts, type WritingSession } from '#kits/database/session';
import { rowsOf } from '#kits/database/text-rows';
import { OracleSession } from './session.js';
import { inputText, parse } from './spelling.js';
import { isLarge, isNational, MOST_BYTES } from './types.js';

type Bound = string | Buffer | null;

const ROWS_AT_ONCE = 5000;
/** DBMS_LOCK takes numbers below 2^30. */
const LOCK_BITS = 30;
/** A bind of this size is a LONG to every server, also to one with extended strings. */
const LONG_BYTES = 32_768;

export class OracleWriter extends OracleSession implements WritingSession {
  private characterSet?: string;

  /** Array binds, as text that the server converts. */
  async copyIn({ name, key, chunkColumns: columns }: WorkTable, chunk: EarlyChunk): Promise<number> {
    const rows = [...(await rowsOf(chunk))].map((fields) =>
      fields.map((text, index) => bound(text, itemAt(columns, index))),
    );
    for (const index of key) refuseLongKeys(rows, itemAt(columns, index), index);
    await this.refuseLostCharacters(rows, columns);
    const values = columns.map((column, index) => parse(`:${index + 1}`, column));
    const insert = `${this.dialect.insertInto(
      name,
      columns.map((column) => column.name),
    )} VALUES (${values.join(', ')})`;
    let loaded = 0;
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      const some = rows.slice(start, start + ROWS_AT_ONCE);
      const options = {
        autoCommit: !this.inTransaction,
        bindDefs: columns.map((column, index) => bindOf(column, some, index)),
      };
      loaded += (await this.call(() => this.connection.executeMany(insert, some, options))).rowsAffected ?? 0;
    }
    return loaded;
  }

  /** Oracle checks a unique index at the end of a statement, and never cascades an update. */
  async structureOf({ schema, name }: Required<TableName>): Promise<TargetStructure> {
    const { dialect } = this;
    const keys = await this.query(
      `SELECT k.constraint_name, c.owner, c.table_name, c.column_name, p.owner, p.table_name, p.column_name, 'NO ACTION', k.delete_rule
       FROM all_cons_columns p JOIN all_constraints k ON k.r_owner = p.owner AND k.r_constraint_name = p.constraint_name
       JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name AND c.position = p.position
       WHERE p.owner = ${dialect.literal(schema)} AND p.table_name = ${dialect.literal(name)} AND k.status = 'ENABLED'
       ORDER BY k.owner, k.constraint_name, c.position`,
    );
    return { ...PLAIN_TABLE, referrers: groupForeignKeys(keys) };
  }

  async viewsOver({ schema, name }: Required<TableName>): Promise<TableName[]> {
    const rows = await this.query(
      `SELECT DISTINCT owner, name FROM all_dependencies WHERE type = 'VIEW'
       START WITH referenced_owner = ${this.dialect.literal(schema)} AND referenced_name = ${this.dialect.literal(name)}
       CONNECT BY NOCYCLE referenced_owner = PRIOR owner AND referenced_name = PRIOR name`,
    );
    return rows.map(([owner, view]) => ({ schema: String(owner), name: String(view) }));
  }

  /** The lock outlasts commits and ends with the session. A user who may not use DBMS_LOCK goes without. */
  async exclusively<T>(table: Required<TableName>, action: () => Promise<T>): Promise<T> {
    const mayLock =
      "SELECT 1 FROM all_objects WHERE owner = 'SYS' AND object_name = 'DBMS_LOCK' AND object_type = 'PACKAGE'";
    if ((await this.query(mayLock)).length === 0) return action();
    const id = createHash('sha256').update(this.dialect.table(table)).digest().readUInt32BE() >>> (32 - LOCK_BITS);
    // 4 means that this session has it already.
    const refuse = "RAISE_APPLICATION_ERROR(-20001, 'the lock on the target table was refused')";
    await this.execute(`BEGIN IF DBMS_LOCK.REQUEST(id => ${id}) NOT IN (0, 4) THEN ${refuse}; END IF; END;`);
    try {
      return await action();
    } finally {
      await this.execute(`DECLARE status INTEGER; BEGIN status := DBMS_LOCK.RELEASE(id => ${id}); END;`).catch(
        () => undefined,
      );
    }
  }

  /** A database that is not in Unicode would take another character for one that it lacks, with no warning. */
  private async refuseLostCharacters(rows: Bound[][], columns: Column[]): Promise<void> {
    const query = "SELECT value FROM nls_database_parameters WHERE parameter = 'NLS_CHARACTERSET'";
    this.characterSet ??= itemAt(await queryTexts(this, query), 0);
    if (this.characterSet.endsWith('UTF8')) return;
    for (const [index, column] of columns.entries()) {
      if (column.type.kind !== 'text' || isNational(column)) continue;
      const characters = [...new Set(rows.flatMap((row) => String(row[index]).match(/[^\p{ASCII}]/gu) ?? []))];
      if (characters.length === 0) continue;
      const [stored = ''] = await queryTexts(this, `SELECT ${this.dialect.literal(characters.join(''))} FROM DUAL`);
      const kept = [...stored];
      const lost = characters.find((character, at) => kept[at] !== character);
      if (lost === undefined) continue;
      throw new MillraceError(
        'bad_value',
        `column "${shownName(column)}": the character ${showValue(lost)} is not in ${this.characterSet}`,
      );
    }
  }
}

const shownName = ({ name }: Column): string => name.replace(/^\d+_/, '');

/** SQL would compare only the beginning of such a key, or refuse it without naming its column. */
function refuseLongKeys(rows: Bound[][], column: Column, index: number): void {
  const most = column.type.kind === 'binary' ? MOST_BYTES / 2 : MOST_BYTES;
  if (!isLarge(column) || rows.every((row) => Buffer.byteLength(row[index] ?? '') <= most)) return;
  throw new MillraceError(
    'bad_value',
    `column "${shownName(column)}": in Oracle, a key's value has at most ${most} bytes`,
  );
}

function bound(text: string | null, column: Column): Bound {
  if (text === null) return null;
  return column.type.kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : inputText(text, column);
}

/** The driver sends a value that is too long for SQL as a LONG, which goes into a large object with no round trip. */
function bindOf(column: Column, rows: Bound[][], index: number): BindDefinition {
  const maxSize = rows.reduce((most, row) => Math.max(most, Buffer.byteLength(row[index] ?? '')), 1);
  if (column.type.kind === 'binary') return { type: oracledb.BUFFER, maxSize };
  if (!isNational(column)) return { type: oracledb.STRING, maxSize };
  // LONGs come last in a row. The driver picks them by this size, but tells the server four times as much.
  return {
    type: oracledb.DB_TYPE_NVARCHAR,
    maxSize: maxSize * 4 > MOST_BYTES ? Math.max(maxSize, LONG_BYTES) : maxSize,
  };
}
