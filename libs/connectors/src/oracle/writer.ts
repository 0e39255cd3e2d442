import { createHash } from 'node:crypto';
import oracledb, { type BindDefinition } from 'oracledb';
import { type Column, type EarlyChunk, itemAt, messageOf, MillraceError, showValue, type TableName } from '#model';
import { PLAIN_TABLE, type TargetStructure, type WorkTable } from '#sql';
import { groupForeignKeys } from '#kits/database/foreign-keys';
import { queryTexts, type WritingSession } from '#kits/database/session';
import { rowsOf } from '#kits/database/text-rows';
import { SHORT_NAME_BYTES, shortNamesDialect } from './short-names.js';
import { OracleSession } from './session.js';
import { inputText, parse } from './text-form.js';
import { isLarge, isNational, MOST_BYTES } from './types.js';

type Bound = string | Buffer | null;

const ROWS_AT_ONCE = 5000;
/** DBMS_LOCK takes numbers below 2^30. */
const LOCK_BITS = 30;
/** Every server treats a bind of this size as a LONG, even one with extended strings. */
const LONG_BYTES = 32_768;

export class OracleWriter extends OracleSession implements WritingSession {
  private characterSet?: string;

  /** Tries a long name, since few logins may read COMPATIBLE. */
  override async open(): Promise<this> {
    await super.open();
    try {
      await this.query(`SELECT 1 AS ${'n'.repeat(SHORT_NAME_BYTES + 1)} FROM DUAL`);
    } catch (error) {
      if (!messageOf(error).startsWith('ORA-00972')) await this.close().then(() => Promise.reject(error as Error));
      this.dialect = shortNamesDialect;
    }
    return this;
  }

  /** Inserts with array binds. Values are sent as text, which the server converts. */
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

  /**
   * Runs the action under a lock that survives commits and ends with the session. If the user may
   * not use DBMS_LOCK, it runs without one.
   */
  async exclusively<T>(table: Required<TableName>, action: () => Promise<T>): Promise<T> {
    const mayLock =
      "SELECT 1 FROM all_objects WHERE owner = 'SYS' AND object_name = 'DBMS_LOCK' AND object_type = 'PACKAGE'";
    if ((await this.query(mayLock)).length === 0) return action();
    const id = createHash('sha256').update(this.dialect.table(table)).digest().readUInt32BE() >>> (32 - LOCK_BITS);
    // Status 4 means that this session already holds the lock.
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

  /**
   * Refuses characters that a non-Unicode database lacks, since it would silently substitute
   * others.
   */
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

/**
 * Refuses a key value that is too long. Oracle would compare only its beginning, or fail without
 * naming the column.
 */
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

/**
 * Defines a column's bind. The driver sends a long value as a LONG, which is stored in a large
 * object with no extra round trip.
 */
function bindOf(column: Column, rows: Bound[][], index: number): BindDefinition {
  const maxSize = rows.reduce((most, row) => Math.max(most, Buffer.byteLength(row[index] ?? '')), 1);
  if (column.type.kind === 'binary') return { type: oracledb.BUFFER, maxSize };
  if (!isNational(column)) return { type: oracledb.STRING, maxSize };
  // LONG binds must come last in a row. The driver orders them by this size but declares four times
  // as much to the server, so the size is raised until both see a LONG.
  return {
    type: oracledb.DB_TYPE_NVARCHAR,
    maxSize: maxSize * 4 > MOST_BYTES ? Math.max(maxSize, LONG_BYTES) : maxSize,
  };
}
