import { hash } from 'node:crypto';
import { compareNumber, isNumber as isNumeral } from 'lossless-json';
import {
  type Chunk,
  isNumber,
  itemAt,
  type LoadedColumn,
  type LoadPlan,
  MillraceError,
  type RejectKind,
  showValue,
} from '#model';
import { bytesOf, type Fields, parseRows } from '#staging';
import type { HashCounts } from '#kits/files/manifests/manifest';
import { RowHashTally } from '#kits/files/manifests/row-hash-tally';
import { NULL_TEXT, type Operation, operationOf, sentColumns, valuesToSend } from './record-layout.js';
import type { Reject, RejectLog } from './reject-log.js';

/** The row that is sent for a key. `tied` is set if a different row has the same cursor value. */
interface Winner {
  row: number;
  cursor: string | null;
  content: string;
  tied: boolean;
}

/**
 * Decides which staged rows are sent. Salesforce cannot roll back, so all rows are checked before
 * the first is sent.
 */
export class OutgoingRows {
  read = 0;
  skipped = 0;
  hashes: HashCounts = {};
  private readonly operation: Operation;
  private readonly columns: LoadedColumn[];
  private readonly key?: LoadedColumn;
  private readonly cursorPlace: number;
  private readonly winners = new Map<string, Winner>();

  constructor(
    private readonly chunks: Chunk[],
    private readonly load: LoadPlan,
    private readonly delivered: HashCounts,
  ) {
    this.operation = operationOf(load);
    this.columns = sentColumns(load);
    this.key = this.columns.find(({ target }) => this.operation !== 'insert' && load.key.columns.includes(target.name));
    this.cursorPlace = itemAt(load.inputs, 0).columns.findIndex(({ role }) => role === 'cursor');
  }

  /** Counts the rows, and logs those that cannot be sent. */
  async check(rejects: RejectLog): Promise<void> {
    if (this.key && !this.load.key.unique) await this.findWinners(this.key);
    const tally = await this.newTally();
    for await (const [fields, row] of this.rows()) {
      if (!tally.isNew(fields)) continue;
      this.read++;
      const decision = this.decide(fields, row);
      if (decision === 'skip') this.skipped++;
      else if (decision !== 'send') await rejects.add(decision);
    }
    this.hashes = tally.hashes();
  }

  async *toSend(): AsyncGenerator<string[]> {
    const tally = await this.newTally();
    for await (const [fields, row] of this.rows()) {
      if (tally.isNew(fields) && this.decide(fields, row) === 'send')
        yield valuesToSend(fields, this.columns, this.operation);
    }
  }

  private async newTally(): Promise<RowHashTally> {
    const tally = new RowHashTally(this.load, this.delivered);
    if (tally.hasIdentities) for await (const [fields] of this.rows()) tally.countIdentity(fields);
    return tally;
  }

  /**
   * Picks the newest row for each key. Rows that were delivered before take part too, so that a
   * late row does not overwrite a newer one.
   */
  private async findWinners(key: LoadedColumn): Promise<void> {
    for await (const [fields, row] of this.rows()) {
      if (this.rejectOf(fields)) continue;
      const id = hash('md5', String(fields[key.column]), 'base64');
      const cursor = fields[this.cursorPlace] ?? null;
      const content = hash('md5', JSON.stringify(this.columns.map(({ column }) => fields[column])), 'base64');
      const best = this.winners.get(id);
      const order = best ? this.compare(cursor, best.cursor) : 1;
      // The cursor is copied, since a slice of a chunk's text would keep the whole chunk in memory.
      if (order > 0)
        this.winners.set(id, { row, cursor: cursor && Buffer.from(cursor).toString(), content, tied: false });
      else if (best && order === 0 && content !== best.content) best.tied = true;
    }
  }

  private decide(fields: Fields, row: number): 'send' | 'skip' | Reject {
    const rejection = this.rejectOf(fields);
    if (rejection && !this.load.rejects)
      throw new MillraceError('bad_value', `column "${rejection.column}": ${rejection.reason}`);
    if (rejection) return rejection;
    const { key } = this;
    if (!key || this.load.key.unique) return 'send';
    const winner = this.winners.get(hash('md5', String(fields[key.column]), 'base64'));
    if (!winner?.tied || this.compare(fields[this.cursorPlace] ?? null, winner.cursor) !== 0) {
      return winner?.row === row ? 'send' : 'skip';
    }
    const { name } = key.target;
    if (this.load.rejects) return this.reject(fields, 'duplicate_key', name, 'a different row has the same key');
    throw new MillraceError(
      'duplicate_key',
      `the source has different rows with the key (${name} = ${showValue(fields[key.column])})`,
    );
  }

  private rejectOf(fields: Fields): Reject | undefined {
    const [kind, reason, column = null, values] = fields.slice(itemAt(this.load.inputs, 0).columns.length);
    if (kind) return { kind: kind as RejectKind, reason: String(reason), column, values: String(values) };
    for (const loaded of this.columns) {
      const [value, { name }] = [fields[loaded.column], loaded.target];
      const required = loaded.required || loaded === this.key;
      if (required && !value)
        return this.reject(fields, 'null_value', name, `the value ${showValue(value)} is not allowed`);
      if (value === NULL_TEXT)
        return this.reject(fields, 'bad_value', name, `Salesforce takes the text ${NULL_TEXT} for NULL`);
    }
    return undefined;
  }

  private reject(fields: Fields, kind: RejectKind, column: string, reason: string): Reject {
    const values = this.columns.map(({ column: place, target }) => [target.name, fields[place]]);
    return { kind, reason, column, values: JSON.stringify(Object.fromEntries(values)) };
  }

  private compare(a: string | null, b: string | null): number {
    if (a === b) return 0;
    if (a === null || b === null) return a === null ? -1 : 1;
    const numeric = isNumber(itemAt(itemAt(this.load.inputs, 0).columns, this.cursorPlace).type);
    return numeric && isNumeral(a) && isNumeral(b) ? compareNumber(a, b) : a < b ? -1 : 1;
  }

  private async *rows(): AsyncGenerator<[Fields, row: number]> {
    let row = 0;
    for (const chunk of this.chunks) {
      for (const fields of parseRows((await bytesOf(chunk.open())).toString())) yield [fields, row++];
    }
  }
}
