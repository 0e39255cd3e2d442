import { type Column, commonType, MillraceError, requireByName, type SourceDescription } from '#model';
import type { Fields } from '#staging';
import { untilAborted } from '#kits/database/until-aborted';
import { wholeSecond } from '#kits/http/instants';
import { later, TimeCursor } from '#kits/http/time-cursor';
import type { Division, Wanted, WebCursor, WebTable } from '#kits/http/web-table';
import type { Table } from './tables.js';
import { valueText } from './value-text.js';

const BATCH_ROWS = 500;

export interface TablePlace {
  /** The connector's type. */
  system: string;
  /** What the connector's `identify` gave. */
  identity: string;
  name: string;
}

/** A table that a connector's author has declared, as `WebSource` reads it. */
export class DeclaredTable implements WebTable {
  readonly description: SourceDescription;
  /** Paging may repeat a row while the source changes, so the load must not count on unique keys. */
  readonly consistent = false;

  constructor(
    private readonly place: TablePlace,
    private readonly table: Table,
    private readonly signal?: AbortSignal,
  ) {
    const { system, identity, name } = place;
    const { key = [], cursor } = table;
    const columns = Object.entries(table.columns).map(([column, typeName]): Column => {
      const type = commonType(typeName) ?? this.refuse(`column "${column}" has the unknown type ${typeName}`);
      return {
        name: column,
        type,
        nullable: !key.includes(column) && column !== cursor,
        native: { system, name: typeName, builtIn: false },
      };
    });
    const missing = key.find((column) => !Object.hasOwn(table.columns, column));
    if (missing !== undefined) this.refuse(`the key "${missing}" is none of its columns`);
    const cursorKind = columns.find((column) => column.name === cursor)?.type.kind;
    if (cursor !== undefined && cursorKind !== 'timestamptz') this.refuse('the cursor must be a timestamptz column');
    if (cursor !== undefined && key.length === 0) this.refuse('a cursor needs a key, to know a row that is read again');
    this.description = {
      identity: `${system} ${identity} ${name}`,
      columns,
      primaryKey: key,
      constraints: {},
      bestCursor: cursor ?? null,
    };
  }

  cursor({ name: column, nullable }: Column): WebCursor {
    const { cursor } = this.table;
    if (column !== cursor) {
      const instead = cursor === undefined ? 'it has none, so use a load that reads all' : `use "${cursor}"`;
      throw new MillraceError('invalid_config', `"${column}" is not the cursor of ${this.place.name}; ${instead}`);
    }
    return new TimeCursor({
      column,
      nullable,
      defaultLookback: '1h',
      clock: () => Date.now(),
      highest: (floor) => this.highest(column, floor),
      risks: ['what is deleted in the source stays in the target'],
    });
  }

  divide(wanted: Wanted): Promise<Division> {
    const since = sinceOf(wanted);
    const statement = `the rows of ${this.place.name}${since === undefined ? '' : ` since ${since}`}`;
    return Promise.resolve({ parts: [{ label: this.place.name, slice: null, statement }] });
  }

  /** Ends when the signal aborts, also if the author's code does not listen to it. */
  async *rows(wanted: Wanted): AsyncGenerator<Fields[]> {
    const batches = this.batches(wanted);
    try {
      for (;;) {
        const next = await untilAborted(batches.next(), this.signal, () => Promise.resolve());
        if (next.done) return;
        yield next.value;
      }
    } finally {
      batches.return(undefined).catch(() => undefined);
    }
  }

  private async *batches(wanted: Wanted): AsyncGenerator<Fields[]> {
    const columns = wanted.columns.map((name) => requireByName('column', name, this.description.columns));
    let batch: Fields[] = [];
    for await (const row of this.table.rows({ since: sinceOf(wanted) })) {
      this.signal?.throwIfAborted();
      if (typeof row !== 'object' || row === null || Array.isArray(row)) this.refuse('each row must be one object');
      batch.push(columns.map((column) => valueText(row[column.name], column)));
      if (batch.length < Math.min(BATCH_ROWS, wanted.limit ?? Infinity)) continue;
      yield batch;
      batch = [];
    }
    yield batch;
  }

  private async highest(column: string, floor: string | null): Promise<string | null> {
    const range = { column, from: floor, to: null, withTo: true, nulls: false };
    let highest: string | null = null;
    for await (const rows of this.rows({ columns: [column], range })) {
      for (const [value = null] of rows) highest = later(highest, value);
    }
    return highest;
  }

  private refuse(problem: string): never {
    const { system, name } = this.place;
    throw new MillraceError('invalid_config', `connector "${system}", table "${name}": ${problem}`);
  }
}

/** Returns a time one second before the range, in case the service's filter excludes the time that it is given. */
function sinceOf({ range }: Wanted): string | undefined {
  return range?.from && !range.nulls ? `${wholeSecond(range.from, -1)}Z` : undefined;
}
