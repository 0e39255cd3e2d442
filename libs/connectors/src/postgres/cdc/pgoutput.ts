import { itemAt } from '#model';
import type { Key } from '#kits/change-log/log-tap';

/** Receives a changed key, with the arguments of `KeyBatches.add`. */
export type KeyListener = (table: number, before: Key | undefined, after: Key | undefined) => void;

export interface PublishedTable {
  /** The oids of the table and its partitions. */
  ids: number[];
  key: string[];
}

/** How a relation in the log maps to the key of one captured table. */
interface Relation {
  table: number;
  keyLength: number;
  /** For each column in a row, its place in the key, or -1. */
  places: number[];
  /** Whether the old values of the key are logged, which they must be for an update or a delete. */
  identifies: boolean;
}

const TAG = { begin: 0x42, relation: 0x52, insert: 0x49, update: 0x55, delete: 0x44, truncate: 0x54, newRow: 0x4e };
const VALUE = { text: 0x74, unchanged: 0x75 };

/** Picks the tables' keys from the messages of pgoutput, version 1. No other value is decoded. */
export class PgoutputKeys {
  /** The transaction of the latest messages. `commit` is the log position of its commit. */
  transaction = { id: 0, commit: 0n };
  private readonly relations = new Map<number, Relation[]>();
  /** Two mappings may read one table, so an id can belong to several. */
  private readonly tablesById = new Map<number, number[]>();
  private message: Buffer = Buffer.alloc(0);
  private at = 0;

  constructor(
    private readonly tables: PublishedTable[],
    private readonly onKey: KeyListener,
  ) {
    for (const [index, { ids }] of tables.entries()) {
      for (const id of ids) this.tablesById.set(id, [...(this.tablesById.get(id) ?? []), index]);
    }
  }

  /** Handles one message, which begins at `start`. */
  take(message: Buffer, start: number): void {
    this.message = message;
    this.at = start + 1;
    const tag = message[start];
    if (tag === TAG.begin) {
      this.transaction = { id: message.readUInt32BE(this.at + 16), commit: message.readBigUInt64BE(this.at) };
    } else if (tag === TAG.relation) this.describe();
    else if (tag === TAG.insert || tag === TAG.update || tag === TAG.delete) this.change(tag);
    else if (tag === TAG.truncate) this.truncate();
  }

  private describe(): void {
    const id = this.number(4);
    // Skips the relation's schema, name and replica identity setting.
    this.name();
    this.name();
    this.at++;
    const columns = Array.from({ length: this.number(2) }, () => {
      const column = { inIdentity: (this.number(1) & 1) === 1, name: this.name() };
      this.at += 8;
      return column;
    });
    const relations = (this.tablesById.get(id) ?? []).map((table): Relation => {
      const { key } = itemAt(this.tables, table);
      return {
        table,
        keyLength: key.length,
        places: columns.map(({ name }) => key.indexOf(name)),
        identifies: key.every((wanted) => columns.some(({ name, inIdentity }) => inIdentity && name === wanted)),
      };
    });
    this.relations.set(id, relations);
  }

  private change(tag: number): void {
    const relations = this.relations.get(this.number(4)) ?? [];
    const start = this.at;
    for (const relation of relations) {
      this.at = start;
      this.changeIn(relation, tag);
    }
  }

  private changeIn(relation: Relation, tag: number): void {
    const { table } = relation;
    if (tag !== TAG.insert && !relation.identifies) return this.onKey(table, null, null);
    // An update has an old row only if its key changed or is stored out of line, or if whole rows are logged.
    if (this.number(1) === TAG.newRow) return this.onKey(table, undefined, this.keyOfRow(relation, null, true));
    const before = this.keyOfRow(relation, null, tag === TAG.delete);
    this.at++;
    this.onKey(table, before, tag === TAG.delete ? undefined : this.keyOfRow(relation, before, true));
  }

  private truncate(): void {
    const count = this.number(4);
    this.at++;
    for (const id of Array.from({ length: count }, () => this.number(4))) {
      for (const table of this.tablesById.get(id) ?? []) this.onKey(table, null, null);
    }
  }

  /** The rest of a message's last row is not read once its key has been found. */
  private keyOfRow({ places, keyLength }: Relation, old: Key, isLast: boolean): Key {
    const key = new Array<string>(keyLength);
    let found = 0;
    for (let column = 0, count = this.number(2); column < count; column++) {
      const place = places[column] ?? -1;
      const kind = this.number(1);
      const length = kind === VALUE.text ? this.number(4) : 0;
      this.at += length;
      if (place < 0) continue;
      const logged = kind === VALUE.text ? this.message.toString('utf8', this.at - length, this.at) : undefined;
      const value = kind === VALUE.unchanged ? old?.[place] : logged;
      if (value === undefined) continue;
      key[place] = value;
      if (++found === keyLength && isLast) break;
    }
    return found === key.length ? key : null;
  }

  private number(bytes: 1 | 2 | 4): number {
    this.at += bytes;
    return this.message.readUIntBE(this.at - bytes, bytes);
  }

  private name(): string {
    const start = this.at;
    this.at = this.message.indexOf(0, start) + 1;
    return this.message.toString('utf8', start, this.at - 1);
  }
}
