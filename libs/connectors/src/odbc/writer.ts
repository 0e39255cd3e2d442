import { type Column, type EarlyChunk, itemAt } from '#model';
import type { WorkTable } from '#sql';
import type { WritingSession } from '#kits/database/session';
import { rowsOf } from '#kits/database/text-rows';
import type { Parameter } from './driver.js';
import { OdbcSession } from './session.js';

const MOST_PARAMETERS = 2000;

export class OdbcWriter extends OdbcSession implements WritingSession {
  override async open(): Promise<this> {
    await super.open();
    await this.flavor.checkTarget?.(this).catch(async (error: unknown) => {
      await this.close();
      throw error;
    });
    return this;
  }

  /** Inserts with multi-row prepared statements, since the package cannot bind arrays. */
  async copyIn(table: WorkTable, chunk: EarlyChunk): Promise<number> {
    const columns = table.chunkColumns;
    const rows = Array.from(await rowsOf(chunk), (row) =>
      row.map((text, at) => parameterOf(text, itemAt(columns, at))),
    );
    const size = Math.max(1, Math.min(this.dialect.rowsPerInsert, Math.floor(MOST_PARAMETERS / columns.length)));
    const rest = rows.splice(rows.length - (rows.length % size));
    return (await this.insert(table, rows, size)) + (await this.insert(table, rest, rest.length));
  }

  private async insert({ name, chunkColumns }: WorkTable, rows: Parameter[][], size: number): Promise<number> {
    if (rows.length === 0) return 0;
    const names = chunkColumns.map((column) => this.dialect.workColumn(column));
    const values = Array<string>(size).fill(`(${names.map(() => '?').join(', ')})`);
    const statement = await this.call((odbc) => odbc.createStatement());
    try {
      await this.call(() => statement.prepare(`INSERT INTO ${name} (${names.join(', ')}) VALUES ${values.join(', ')}`));
      let inserted = 0;
      for (let at = 0; at < rows.length; at += size) {
        await this.call(() => statement.bind(rows.slice(at, at + size).flat()));
        inserted += (await this.call(() => statement.execute())).count;
      }
      return inserted;
    } finally {
      await statement.close().catch(() => undefined);
    }
  }
}

function parameterOf(text: string | null, { type }: Column): Parameter {
  if (text === null) return null;
  if (type.kind === 'boolean') return text === 'true' ? '1' : '0';
  if (type.kind === 'timestamptz') return text.replace(/\+00$/, '');
  return type.kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : text;
}
