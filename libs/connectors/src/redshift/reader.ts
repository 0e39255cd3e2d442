import type { ChunkFormat } from '#model';
import { formatRow } from '#staging';
import type { CopyQuery, ReadingSession } from '#kits/database/session';
import { normalizeText } from '#kits/database/text-rows';
import { RedshiftSession } from './session.js';

/** A single-node cluster returns at most this many rows for a FETCH. */
const FETCHED_ROWS = 1000;

export class RedshiftReader extends RedshiftSession implements ReadingSession {
  readonly formats: ChunkFormat[] = ['csv'];

  /**
   * Only checks that the relation can be read. No snapshot can be shared, so this session ends
   * before the rows are read and cannot keep a lock.
   */
  async pin(from: string): Promise<void> {
    await this.query(`SELECT 1 ${from} LIMIT 0`);
  }

  async *copyOut({ columns, from }: CopyQuery): AsyncGenerator<Uint8Array> {
    const values = columns.map(({ expression, column }) =>
      // A real is widened, since the server prints 8 digits and it may need 9.
      column.type.kind === 'float'
        ? `CAST(${expression} AS double precision)`
        : this.dialect.toText(expression, column),
    );
    await this.execute('BEGIN');
    try {
      await this.execute(`DECLARE millrace_rows CURSOR FOR SELECT ${values.join(', ')} ${from}`);
      for (;;) {
        const rows = await this.query(`FETCH FORWARD ${FETCHED_ROWS} FROM millrace_rows`);
        if (rows.length === 0) return;
        const lines = rows.map((row) =>
          formatRow(columns.map(({ column }, at) => normalizeText(row[at] ?? null, column))),
        );
        yield Buffer.from(lines.join(''));
      }
    } finally {
      await this.execute('ROLLBACK').catch(() => undefined);
    }
  }
}
