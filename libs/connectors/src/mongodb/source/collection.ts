import type { Document, Timestamp } from 'mongodb';
import { type Column, type Json, MillraceError, type SourceDescription, TEXT } from '#connector-api';
import { type Division, TimeCursor, TIMES, type Wanted, type WebCursor, type WebTable } from '#connector-api/rows';
import type { Fields as Row } from '#connector-api/values';
import { allExplained } from '../errors.js';
import { type Server, uuidOf } from '../server.js';
import { REPLACED } from './change-events.js';
import { INTEGER_SCALE, ORDER_COLUMN, valueAt } from './cursor-order.js';
import { Documents, type IdRange } from './documents.js';
import type { Field, Fields } from './fields.js';
import { RowMaker } from './rows.js';
import { INTEGERS, Kind } from './values.js';

const CURSOR_TYPES = ['date', 'objectId', 'int', 'long'];

// What a plan stores of a collection besides its fields.
export type CollectionFacts = {
  name: string;
  /** Null for a view and a time series, which have neither a key nor a change stream. */
  uuid: string | null;
  isCapped: boolean;
  /** The name of the cursor's column, in a read that has one. */
  cursor?: string;
};

/** A collection or a view as a table, with the fields that a survey has found. */
export class Collection implements WebTable {
  /** A read that outlasts its snapshot, or follows the index of a cursor, may meet a key twice. */
  readonly consistent: boolean;
  readonly description: SourceDescription;

  constructor(
    private readonly server: Server,
    readonly documents: Documents,
    readonly facts: CollectionFacts,
    readonly fields: Fields,
    /** The cluster time at which it is read. By default that is the start of each read. */
    private readonly time?: Timestamp,
  ) {
    const columns = fields.columns().map(({ column }) => column);
    const key = facts.uuid === null ? [] : ['_id'];
    const order =
      this.orderField && !(this.orderField.kinds & INTEGERS) ? ({ kind: 'timestamptz', precision: 3 } as const) : TEXT;
    const hidden = {
      name: ORDER_COLUMN,
      type: order,
      nullable: true,
      native: { system: 'mongodb', name: order.kind, builtIn: false },
    };
    this.consistent = facts.cursor === undefined;
    this.description = {
      identity: `${server.identity}.${facts.name}`,
      location: facts.uuid ?? undefined,
      columns: [
        ...columns.filter(({ name }) => name !== '_id' || key.length > 0 || fields.id.kinds > 0),
        ...(this.orderField ? [hidden] : []),
      ],
      primaryKey: key,
      constraints: key.length > 0 ? { _id_: key } : {},
      memory: fields.stored(),
      warnings: fields.warnings(),
    };
  }

  cursor({ name, nullable, native }: Column): WebCursor {
    const field = this.fieldOf(name);
    if (!field || !['date', 'objectId', 'long', 'null'].includes(native.name)) {
      const held = native.name === 'mixed' ? 'several types' : `values of type ${native.name}`;
      throw new MillraceError(
        'invalid_config',
        `"${name}" holds ${held}, and a cursor must hold only dates, ObjectIds or integers`,
      );
    }
    if (field.path.some((step) => /^\$|\.|^$/.test(step)))
      throw new MillraceError('invalid_config', `a query cannot name the field "${name}", so it cannot be a cursor`);
    const { clock } = this.server;
    return new TimeCursor({
      column: ORDER_COLUMN,
      name,
      scale: field.kinds & INTEGERS ? INTEGER_SCALE : TIMES,
      nullable,
      defaultLookback: '15m',
      clock: () => clock,
      highest: (floor, skip) => this.highest(field, floor, skip),
      risks: [],
    });
  }

  async divide({ range }: Wanted, most: number): Promise<Division> {
    const { name, uuid } = this.facts;
    const isWhole = !range?.from;
    const ranges = most > 1 && isWhole && uuid !== null ? await this.documents.ranges(most) : [{}];
    const condition = range?.from ? ` whose ${this.facts.cursor} is not below the floor` : '';
    const parts = ranges.map((slice, index) => {
      const label = ranges.length > 1 ? `range ${index + 1} of ${ranges.length} of _id` : 'all documents';
      return {
        label,
        slice: JSON.parse(JSON.stringify(slice)) as Json,
        statement: `find ${label} in ${name}${condition}`,
      };
    });
    const risk = this.hasSnapshot
      ? 'a read that outlasts the snapshot window of the server, by default 5 minutes, sees later changes too'
      : 'the server gives no snapshot, so a change during the read may be seen or not';
    return { parts, warnings: this.description.warnings, risks: isWhole ? [risk] : [] };
  }

  async *rows({ columns, range, limit }: Wanted, slice: Json): AsyncGenerator<Row[]> {
    const { documents, orderField: field } = this;
    const maker = new RowMaker(this.fields, columns, field && range && { field, place: columns.indexOf(ORDER_COLUMN) });
    const time = this.time ?? (await this.server.latestTime());
    const isIndexed = this.facts.uuid !== null && !range?.from;
    const batches = isIndexed
      ? documents.inIdOrder({}, (slice ?? {}) as IdRange, time, this.hasSnapshot)
      : documents.find(notBelow(field, range?.from), { ...Documents.since(time), ...(limit && !range && { limit }) });
    let left = range ? Infinity : (limit ?? Infinity);
    for await (const batch of allExplained(batches)) {
      // The documents past a limit may not have been surveyed.
      yield batch.slice(0, left).map((document) => maker.rowOf(document));
      if ((left -= batch.length) <= 0) return;
    }
    await this.requireSame();
  }

  /** A collection that is gone reads as an empty one, which would empty the target. */
  async requireSame(): Promise<void> {
    const { name, uuid } = this.facts;
    const found = await this.server.collectionInfo(name);
    if (!found || (uuid && uuidOf(found) !== uuid))
      throw new MillraceError('plan_outdated', `${REPLACED} during the run`);
  }

  /** Returns the same collection, to be read at this cluster time. */
  at(time: Timestamp | undefined): Collection {
    return new Collection(this.server, this.documents, this.facts, this.fields, time);
  }

  get hasSnapshot(): boolean {
    return this.server.hasSnapshots && this.facts.uuid !== null && !this.facts.isCapped;
  }

  private get orderField(): Field | undefined {
    return this.facts.cursor === undefined ? undefined : this.fieldOf(this.facts.cursor);
  }

  private fieldOf(name: string): Field | undefined {
    return this.fields.columns().find(({ column }) => column.name === name)?.field;
  }

  private async highest(field: Field, floor: string | null, skip: number): Promise<string | null> {
    const path = field.path.join('.');
    const condition = whereValue(
      field,
      floor === null ? { $type: CURSOR_TYPES } : { $gte: valueAt(floor, field.kinds) },
    );
    const options = { sort: { [path]: -1 }, skip, limit: 1, projection: { [path]: 1 }, allowDiskUse: true };
    const maker = new RowMaker(this.fields, [ORDER_COLUMN], { field, place: 0 });
    for await (const [document] of allExplained(this.documents.find(condition, options)))
      return (document && maker.rowOf(document)[0]) ?? null;
    return null;
  }
}

/** Selects the documents whose cursor is at or above the floor, or is missing, or has another type. */
export function notBelow(field: Field | undefined, floor: string | null | undefined): Document {
  if (!field || !floor || field.kinds <= Kind.null) return {};
  return { $nor: [whereValue(field, { $lt: valueAt(floor, field.kinds) })] };
}

/** A query also looks into the arrays on a field's path, where a flattened row has no value. */
function whereValue({ path }: Field, condition: Document): Document {
  const steps = path.map((_, depth) => ({ [path.slice(0, depth + 1).join('.')]: { $not: { $type: 'array' } } }));
  return { $and: [{ [path.join('.')]: condition }, ...steps] };
}
