import { fstatSync, readSync } from 'node:fs';

const FILE_HEADER_BYTES = 100;
const INTERIOR_PAGE = 5;
const LEAF_PAGE = 13;
const READ_AHEAD_BYTES = 256 * 1024;
/** SQLite itself takes a deeper tree for a damaged one. */
const MOST_LEVELS = 20;

/** One of several parts of a table, which together have each row once. */
export interface Share {
  part: number;
  of: number;
}

const WHOLE: Share = { part: 0, of: 1 };

export interface RecordVisitor {
  /** Gets one row's record, and the two halves of its rowid. The bytes are valid only during the call. */
  addRecord(bytes: DataView, start: number, end: number, rowidHigh: number, rowidLow: number): void;
}

/**
 * Reads the rows of a table from the pages of its file, as "Database File Format" in SQLite's manual describes them.
 * The caller holds a lock under which the file cannot change. Pages that make no sense cause a RangeError.
 */
export class TablePages {
  private readonly pageBytes: number;
  /** An extension may reserve the end of each page. */
  private readonly usableBytes: number;
  private readonly pageCount: number;
  private pagesRead = 0;
  private readonly window = new DataView(new ArrayBuffer(READ_AHEAD_BYTES));
  private windowStart = 0;
  private windowEnd = 0;

  constructor(private readonly file: number) {
    const header = Buffer.alloc(FILE_HEADER_BYTES);
    readSync(file, header, 0, header.length, 0);
    this.pageBytes = header.readUInt16BE(16) === 1 ? 65536 : header.readUInt16BE(16);
    this.usableBytes = this.pageBytes - header.readUInt8(20);
    this.pageCount = Math.floor(fstatSync(file).size / this.pageBytes);
  }

  /** Visits the rows below a page in the order of their rowids, and yields after each leaf. */
  *visit(page: number, visitor: RecordVisitor, { part, of } = WHOLE, level = 1): Generator<void> {
    const { window } = this;
    const start = this.load(page);
    const [kind, cells] = [window.getUint8(start), window.getUint16(start + 3)];
    if (kind === LEAF_PAGE) {
      if (part > 0) return;
      for (let cell = 0; cell < cells; cell++) this.visitCell(start, window.getUint16(start + 8 + 2 * cell), visitor);
      yield;
      return;
    }
    if (kind !== INTERIOR_PAGE || level === MOST_LEVELS)
      throw new RangeError(`page ${page} is of no table with rowids`);
    const children = Array.from({ length: cells }, (_, cell) =>
      window.getUint32(start + window.getUint16(start + 12 + 2 * cell)),
    );
    children.push(window.getUint32(start + 8));
    const boundary = (parts: number): number => Math.floor((children.length * parts) / of);
    for (const child of children.slice(boundary(part), boundary(part + 1)))
      yield* this.visit(child, visitor, WHOLE, level + 1);
  }

  /** Takes the first page of each level for an example of all. */
  estimateBytes(rootPage: number): number {
    const { window } = this;
    let bytes = this.pageBytes;
    for (let page = rootPage, level = 1; level < MOST_LEVELS && page > 1 && page <= this.pageCount; level++) {
      readSync(this.file, window, 0, this.pageBytes, (page - 1) * this.pageBytes);
      if (window.getUint8(0) !== INTERIOR_PAGE) break;
      bytes *= window.getUint16(3) + 1;
      page = window.getUint32(window.getUint16(12));
    }
    this.windowEnd = this.windowStart;
    return bytes;
  }

  private visitCell(pageStart: number, offset: number, visitor: RecordVisitor): void {
    const { window, usableBytes } = this;
    let at = pageStart + offset;
    let length = 0;
    for (let byte = 0x80; byte >= 0x80;) length = length * 128 + ((byte = window.getUint8(at++)) & 0x7f);
    let high = 0;
    let low = 0;
    // Each byte of a rowid has seven of its bits, and the ninth has eight.
    for (let count = 1, byte = 0x80; byte >= 0x80 && count <= 9; count++) {
      const bits = count === 9 ? 8 : 7;
      byte = window.getUint8(at++);
      high = (high << bits) | (low >>> (32 - bits));
      low = (low << bits) | (byte & ((1 << bits) - 1));
    }
    const mostLocal = usableBytes - 35;
    if (length <= mostLocal) {
      if (at + length > pageStart + usableBytes) throw new RangeError('a row ends outside its page');
      return visitor.addRecord(window, at, at + length, high, low);
    }
    const leastLocal = Math.floor(((usableBytes - 12) * 32) / 255) - 23;
    const filling = leastLocal + ((length - leastLocal) % (usableBytes - 4));
    const local = filling <= mostLocal ? filling : leastLocal;
    if (at + local + 4 > pageStart + usableBytes) throw new RangeError('a row ends outside its page');
    visitor.addRecord(this.withOverflow(at, local, length), 0, length, high, low);
  }

  /** A long record goes on in a chain of pages, each of which begins with the number of the next. */
  private withOverflow(start: number, local: number, length: number): DataView {
    if (length > this.pageCount * this.pageBytes) throw new RangeError('a row is longer than its file');
    const [record, page] = [Buffer.allocUnsafe(length), Buffer.allocUnsafe(this.usableBytes)];
    record.set(new Uint8Array(this.window.buffer, start, local));
    for (let filled = local, next = this.window.getUint32(start + local); filled < length;) {
      this.count(next);
      readSync(this.file, page, 0, page.length, (next - 1) * this.pageBytes);
      filled += page.copy(record, filled, 4);
      next = page.readUInt32BE(0);
    }
    return new DataView(record.buffer, record.byteOffset, length);
  }

  /** Returns where the page begins in the window. It reads ahead only while the pages lie in order. */
  private load(page: number): number {
    this.count(page);
    const position = (page - 1) * this.pageBytes;
    if (position < this.windowStart || position + this.pageBytes > this.windowEnd) {
      const isNext = position >= this.windowEnd && position <= this.windowEnd + this.pageBytes;
      this.windowStart = position;
      this.windowEnd =
        position + readSync(this.file, this.window, 0, isNext ? READ_AHEAD_BYTES : this.pageBytes, position);
      if (this.windowEnd < position + this.pageBytes) throw new RangeError(`page ${page} is cut short`);
    }
    return position - this.windowStart;
  }

  /** The first page is the schema's, and no page belongs to a table twice. */
  private count(page: number): void {
    if (page < 2 || page > this.pageCount || ++this.pagesRead > this.pageCount)
      throw new RangeError(`page ${page} cannot be part of the table`);
  }
}
