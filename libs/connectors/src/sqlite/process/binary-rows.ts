import type { ColumnType } from '#connector-api';
import { parseRows } from '#connector-api/values';
import { type Encoder, encoderOf, lengthOf, SERIAL, UNUSUAL } from './binary-values.js';
import { ROWID, type StoredColumn } from './requests.js';
import type { RecordVisitor } from './table-pages.js';

/** No field is longer than its stored value by more than this, with the length before it. */
const MOST_GROWTH = 24;
const INITIAL_BYTES = 2 * 1024 * 1024;
const MOST_FIELDS = 2000;

const refuse: Encoder = () => UNUSUAL;

/** Turns rows into PostgreSQL's binary COPY data. That data is of no use once a column has had an unusual value. */
export class BinaryRows implements RecordVisitor {
  length = 0;
  /** For each column, whether all its values so far were usual. */
  readonly areUsual: boolean[];
  private readonly encoders: Encoder[];
  private readonly fields: Int32Array;
  private out = new DataView(new ArrayBuffer(INITIAL_BYTES));
  private capacity = INITIAL_BYTES;
  private readonly serials = new Int32Array(MOST_FIELDS);
  private readonly starts = new Int32Array(MOST_FIELDS);
  /** A mapping may select a field several times. */
  private readonly mostUses: number;

  constructor(private readonly columns: StoredColumn[]) {
    this.encoders = columns.map(({ type, hasRealAffinity }) => encoderOf(type, hasRealAffinity) ?? refuse);
    this.areUsual = columns.map(
      ({ field, type }, at) => this.encoders[at] !== refuse && (field !== ROWID || type.kind === 'integer'),
    );
    this.fields = Int32Array.from(columns, ({ field }) => field);
    this.mostUses = 1 + columns.length - new Set(this.fields).size;
  }

  /** A record begins with the length of its header, and the serial type of each field. The values follow. */
  addRecord(bytes: DataView, start: number, end: number, rowidHigh: number, rowidLow: number): void {
    const { serials, starts, fields, encoders } = this;
    let at = start;
    let headerBytes = 0;
    for (let byte = 0x80; byte >= 0x80;) headerBytes = (headerBytes << 7) | ((byte = bytes.getUint8(at++)) & 0x7f);
    const headerEnd = start + headerBytes;
    let count = 0;
    let valueStart = headerEnd;
    for (; at < headerEnd; count++) {
      let serial = 0;
      for (let byte = 0x80; byte >= 0x80;) serial = (serial << 7) | ((byte = bytes.getUint8(at++)) & 0x7f);
      if (serial < 0 || count === MOST_FIELDS) throw new RangeError('a row has a field that cannot be');
      serials[count] = serial;
      starts[count] = valueStart;
      valueStart += lengthOf(serial);
    }
    if (valueStart !== end) throw new RangeError('a row is not as long as its fields');

    const out = this.withRoom((end - start) * this.mostUses);
    let next = this.length + 2;
    out.setInt16(this.length, fields.length);
    for (let column = 0; column < fields.length; column++) {
      const field = fields[column] ?? 0;
      const valueAt = next + 4;
      const serial = field < 0 || field >= count ? 0 : (serials[field] ?? 0);
      if (serial !== 0) next = (encoders[column] ?? refuse)(serial, bytes, starts[field] ?? 0, out, valueAt);
      else if (field < 0) {
        out.setInt32(valueAt, rowidHigh);
        out.setInt32(valueAt + 4, rowidLow);
        next = valueAt + 8;
      } else {
        // A row that is older than the column has its default.
        if (field >= count && this.columns[column]?.hasDefault) this.areUsual[column] = false;
        out.setInt32(next, -1);
        next = valueAt;
        continue;
      }
      if (next < 0) [this.areUsual[column], next] = [false, valueAt];
      out.setInt32(valueAt - 4, next - valueAt);
    }
    this.length = next;
  }

  /** Adds the rows that SQL has read, as CSV in the text forms of the columns' types. */
  addLines(lines: Uint8Array): void {
    for (const row of parseRows(Buffer.from(lines).toString('latin1'))) {
      const out = this.withRoom(row.reduce((bytes, text) => bytes + (text?.length ?? 0), 0));
      out.setInt16(this.length, row.length);
      this.length += 2;
      for (const [column, { type }] of this.columns.entries()) {
        const [text = null, encode = refuse, at] = [row[column], this.encoders[column], this.length + 4];
        const end = text === null ? at : encode(...storedForm(text, type), 0, out, at);
        if (end === UNUSUAL) this.areUsual[column] = false;
        out.setInt32(at - 4, text === null ? -1 : end - at);
        this.length = Math.max(at, end);
      }
    }
  }

  /** Returns the rows since the last call. The next row overwrites them. */
  take(): Uint8Array {
    const rows = new Uint8Array(this.out.buffer, 0, this.length);
    this.length = 0;
    return rows;
  }

  /** Makes room for a row whose stored values have this many bytes. */
  private withRoom(valueBytes: number): DataView {
    const needed = this.length + 2 + valueBytes + this.fields.length * MOST_GROWTH;
    if (needed <= this.capacity) return this.out;
    const larger = new Uint8Array((this.capacity = needed + INITIAL_BYTES));
    larger.set(new Uint8Array(this.out.buffer, 0, this.length));
    return (this.out = new DataView(larger.buffer));
  }
}

/** Returns the serial type and the bytes that a record would have for a value. Each character of the text is a byte. */
function storedForm(text: string, { kind }: ColumnType): [serial: number, bytes: DataView] {
  const number = new DataView(new ArrayBuffer(8));
  switch (kind) {
    case 'boolean':
      return [text === 'true' ? SERIAL.one : SERIAL.zero, number];
    case 'integer':
      number.setBigInt64(0, BigInt(text));
      return [SERIAL.int64, number];
    case 'float':
    case 'decimal':
      number.setFloat64(0, Number(text));
      return [SERIAL.real, number];
    default: {
      const { buffer, byteOffset, length } =
        kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : Buffer.from(text, 'latin1');
      return [(kind === 'binary' ? SERIAL.blob : SERIAL.text) + 2 * length, new DataView(buffer, byteOffset, length)];
    }
  }
}
