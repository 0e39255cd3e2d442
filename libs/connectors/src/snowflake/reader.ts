import { addAbortSignal } from 'node:stream';
import { type ChunkFormat, type Column, itemAt, MillraceError } from '#model';
import type { Row } from '#sql';
import { formatRow } from '#staging';
import { type CopyQuery, queryTexts, type ReadingSession, type Snapshots } from '#kits/database/session';
import { normalizeText } from '#kits/database/text-rows';
import { explainSnowflakeError } from './errors.js';
import { exactFloatText, readExactFloat } from './exact-floats.js';
import { SnowflakeSession } from './session.js';

const BATCH_LENGTH = 128 * 1024;

/**
 * Matches a FROM clause that names a table and not a query, also inside the subquery for a limit or
 * offset.
 */
const FROM_TABLE = /^FROM (?:\(SELECT \* FROM )?"(?:[^"]|"")*"\."(?:[^"]|"")*"(?= WHERE )/;

export class SnowflakeReader extends SnowflakeSession implements ReadingSession {
  readonly formats: ChunkFormat[] = ['csv'];
  readonly snapshots: Snapshots = { share: (froms) => this.instantFor(froms) };

  /**
   * Returns an instant at which every session can read the tables with Time Travel. Returns null
   * for a query, whose tables cannot be given an AT clause.
   */
  private async instantFor(froms: string[]): Promise<string | null> {
    if (!froms.every((from) => FROM_TABLE.test(from))) return null;
    const instant = itemAt(await queryTexts(this, 'SELECT to_varchar(current_timestamp(9))'), 0);
    try {
      for (const from of froms) await this.query(this.dialect.anyRowOf(`SELECT 1 ${this.asOf(from, instant)}`));
      return instant;
    } catch (error) {
      if (MillraceError.from(error).code === 'connection_failed') throw error;
      // The table keeps no history, so there is no shared snapshot. The run warns if that matters.
      return null;
    }
  }

  async *copyOut({ columns, from, snapshot }: CopyQuery): AsyncGenerator<Uint8Array> {
    // All values are selected as text, since the SDK turns numbers into doubles and times into
    // Dates.
    const values = columns.map(({ expression, column }) => {
      const text = this.dialect.toText(expression, column);
      return column.type.kind === 'float' ? exactFloatText(expression, text) : text;
    });
    const sqlText = `SELECT ${values.join(', ')} ${snapshot === null ? from : this.asOf(from, snapshot)}`;
    const { statement } = await this.run({ sqlText, streamResult: true });
    const rows = statement.streamRows();
    let [batch, count] = ['', 0];
    try {
      for await (const row of (this.signal ? addAbortSignal(this.signal, rows) : rows) as AsyncIterable<Row>) {
        batch += formatRow(columns.map(({ column }, index) => valueOf(row[index] ?? null, column)));
        count++;
        if (batch.length < BATCH_LENGTH) continue;
        yield Buffer.from(batch);
        batch = '';
      }
    } catch (error) {
      throw explainSnowflakeError(error);
    }
    if (count !== statement.getNumRows()) {
      throw new MillraceError('connection_failed', `${count} rows came of a result of ${statement.getNumRows()}`);
    }
    if (batch) yield Buffer.from(batch);
  }

  private asOf(from: string, instant: string): string {
    const at = `AT(TIMESTAMP => CAST(${this.dialect.literal(instant)} AS TIMESTAMP_TZ(9)))`;
    return from.replace(FROM_TABLE, (table) => `${table} ${at}`);
  }
}

function valueOf(text: string | null, column: Column): string | null {
  return normalizeText(text !== null && column.type.kind === 'float' ? readExactFloat(text) : text, column);
}
