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
  private readonly number = new DataView(new ArrayBuffer(8));

  constructor(private readonly columns: StoredColumn[]) {
    this.encoders = columns.map(({ type, hasRealAffinity }) => encoderOf(type, hasRealAffinity) ?? refuse);
    this.areUsual = this.encoders.map((encoder) => encoder !== refuse);
    this.fields = Int32Array.from(columns, ({ field }) => field);
  }

  /** A record begins with the length of its header, and the serial type of each field. The values follow. */
  addRecord(bytes: DataView, start: number, end: number, rowidHigh: number, rowidLow: number): void {
    const { serials, starts, fields, number } = this;
    let at = start;
    let headerBytes = 0;
    for (let byte = 0x80; byte >= 0x80;) headerBytes = (headerBytes << 7) | ((byte = bytes.getUint8(at++)) & 0x7f);
    let count = 0;
    let valueStart = start + headerBytes;
    for (; at < start + headerBytes; count++) {
      let serial = 0;
      for (let byte = 0x80; byte >= 0x80;) serial = (serial << 7) | ((byte = bytes.getUint8(at++)) & 0x7f);
      if (serial < 0 || count === MOST_FIELDS) throw new RangeError('a row has a field that cannot be');
      serials[count] = serial;
      starts[count] = valueStart;
      valueStart += lengthOf(serial);
    }
    if (valueStart !== end) throw new RangeError('a row is not as long as its fields');
    this.beginRow();
    for (let column = 0; column < fields.length; column++) {
      const field = fields[column] ?? 0;
      if (field === ROWID) {
        number.setInt32(0, rowidHigh);
        number.setInt32(4, rowidLow);
        this.addValue(column, SERIAL.int64, number, 0);
      } else if (field < count) this.addValue(column, serials[field] ?? 0, bytes, starts[field] ?? 0);
      // The row is older than the column, and so has its default.
      else if (this.columns[column]?.hasDefault) this.areUsual[column] = false;
      else this.addValue(column, SERIAL.null, bytes, 0);
    }
  }

  /** Adds the rows that SQL has read, as CSV in the text forms of the columns' types. */
  addLines(lines: Uint8Array): void {
    for (const row of parseRows(Buffer.from(lines).toString('latin1'))) {
      this.beginRow();
      for (const [column, { type }] of this.columns.entries()) {
        const [serial, bytes] = storedForm(row[column] ?? null, type);
        this.addValue(column, serial, new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 0);
      }
    }
  }

  /** Returns the rows since the last call. The next row overwrites them. */
  take(): Uint8Array {
    const rows = new Uint8Array(this.out.buffer, 0, this.length);
    this.length = 0;
    return rows;
  }

  private beginRow(): void {
    this.reserve(2);
    this.out.setInt16(this.length, this.fields.length);
    this.length += 2;
  }

  private addValue(column: number, serial: number, from: DataView, start: number): void {
    this.reserve(lengthOf(serial) + MOST_GROWTH);
    const { out } = this;
    const at = this.length + 4;
    const end = serial === SERIAL.null ? at : (this.encoders[column] ?? refuse)(serial, from, start, out, at);
    if (end === UNUSUAL) this.areUsual[column] = false;
    else {
      out.setInt32(at - 4, serial === SERIAL.null ? -1 : end - at);
      this.length = end;
    }
  }

  private reserve(bytes: number): void {
    if (this.length + bytes <= this.capacity) return;
    const larger = new Uint8Array(this.length + bytes + INITIAL_BYTES);
    larger.set(new Uint8Array(this.out.buffer, 0, this.length));
    [this.out, this.capacity] = [new DataView(larger.buffer), larger.length];
  }
}

/** Returns the serial type and the bytes that a record would have for a value. Each character of the text is a byte. */
function storedForm(text: string | null, { kind }: ColumnType): [serial: number, bytes: Buffer] {
  const number = Buffer.allocUnsafe(8);
  if (text === null) return [SERIAL.null, number];
  if (kind === 'boolean') return [text === 'true' ? SERIAL.one : SERIAL.zero, number];
  if (kind === 'integer') return [SERIAL.int64, number.subarray(0, number.writeBigInt64BE(BigInt(text)))];
  if (kind === 'float' || kind === 'decimal')
    return [SERIAL.real, number.subarray(0, number.writeDoubleBE(Number(text)))];
  const bytes = kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : Buffer.from(text, 'latin1');
  return [(kind === 'binary' ? SERIAL.blob : SERIAL.text) + 2 * bytes.length, bytes];
}
