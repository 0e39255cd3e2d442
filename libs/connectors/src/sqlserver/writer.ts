import mssql from 'mssql';
import { type Column, type EarlyChunk, itemAt, MillraceError, showValue, type TableName } from '#model';
import { PLAIN_TABLE, type TargetStructure, type WorkTable } from '#sql';
import type { Fields } from '#staging';
import { groupForeignKeys } from '#kits/database/foreign-keys';
import { queryTexts, type WritingSession } from '#kits/database/session';
import { rowsOf } from '#kits/database/text-rows';
import { objectId } from './catalog.js';
import { SqlServerSession } from './session.js';
import { inputText, parse } from './text-form.js';
import { EXACT_COLLATION, LONG_TEXT, MOST_CHARACTERS } from './types.js';

const TEXTS = '#millrace_texts';

/**
 * Bulk-loads rows as text, which the server converts, since the driver would send decimals as
 * doubles and times as Dates.
 */
export class SqlServerWriter extends SqlServerSession implements WritingSession {
  async copyIn({ name, chunkColumns: columns }: WorkTable, chunk: EarlyChunk): Promise<number> {
    const rows = [...(await rowsOf(chunk))].map((fields) =>
      fields.map((text, index) => (text === null ? null : inputText(text, itemAt(columns, index)))),
    );
    if (rows.length === 0) return 0;
    await this.bulkLoad(rows, columns.length);
    await this.refuseLostCharacters(columns);
    const values = columns.map((column, index) => parse(`c${index}`, column));
    const insert = this.dialect.insertInto(
      name,
      columns.map((column) => column.name),
    );
    const loaded = await this.execute(`${insert} SELECT ${values.join(', ')} FROM ${TEXTS}`);
    await this.execute(`DROP TABLE ${TEXTS}`);
    return loaded;
  }

  /** SQL Server checks a unique index at the end of a statement, and moves an identity's counter by itself. */
  async structureOf(table: Required<TableName>): Promise<TargetStructure> {
    const side = (role: string): string =>
      `OBJECT_SCHEMA_NAME(c.${role}_object_id), OBJECT_NAME(c.${role}_object_id), COL_NAME(c.${role}_object_id, c.${role}_column_id)`;
    const keys = await this.query(
      `SELECT k.name, ${side('parent')}, ${side('referenced')}, k.update_referential_action_desc, k.delete_referential_action_desc
       FROM sys.foreign_keys k JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
       WHERE k.referenced_object_id = ${objectId(table)} AND k.is_disabled = 0 ORDER BY k.object_id, c.constraint_column_id`,
    );
    const identities = await queryTexts(
      this,
      `SELECT name FROM sys.identity_columns WHERE object_id = ${objectId(table)}`,
    );
    return {
      ...PLAIN_TABLE,
      referrers: groupForeignKeys(keys),
      restrictedColumns: identities.map((name) => ({ name })),
    };
  }

  private async bulkLoad(rows: Fields[], width: number): Promise<void> {
    const table = new mssql.Table(TEXTS);
    const definitions = Array.from({ length: width }, (_, index) => {
      const isLong = rows.some((row) => (row[index]?.length ?? 0) > MOST_CHARACTERS);
      table.columns.add(`c${index}`, mssql.NVarChar(isLong ? mssql.MAX : MOST_CHARACTERS), { nullable: true });
      return `c${index} ${isLong ? LONG_TEXT : `nvarchar(${MOST_CHARACTERS})`} COLLATE DATABASE_DEFAULT NULL`;
    });
    for (const row of rows) table.rows.add(...row);
    await this.execute(`CREATE TABLE ${TEXTS} (${definitions.join(', ')})`);
    try {
      await this.request().bulk(table, { keepNulls: true });
    } catch (error) {
      throw this.explain(error);
    }
  }

  /**
   * Refuses characters that a `varchar` column's code page lacks, since the server would silently
   * store a question mark.
   */
  private async refuseLostCharacters(columns: Column[]): Promise<void> {
    for (const [index, { name, native, collation = EXACT_COLLATION }] of columns.entries()) {
      if (!/^(char|varchar|text)\b/.test(native.name)) continue;
      const stored = `CAST(CAST(c${index} COLLATE ${collation} AS varchar(max)) AS ${LONG_TEXT})`;
      const changed = `CAST(${stored} AS varbinary(max)) <> CAST(c${index} AS varbinary(max))`;
      const [[value] = []] = await this.query(`SELECT TOP 1 c${index} FROM ${TEXTS} WHERE ${changed}`);
      if (value === undefined) continue;
      const column = name.replace(/^\d+_/, '');
      throw new MillraceError(
        'bad_value',
        `column "${column}": the value ${showValue(value)} has a character that ${collation} lacks`,
      );
    }
  }
}
