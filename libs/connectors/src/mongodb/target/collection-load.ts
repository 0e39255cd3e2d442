import { type AnyBulkWriteOperation, type Db, type Document, ObjectId } from 'mongodb';
import { type LoadPlan, MillraceError, NO_ROWS, type RowCounts } from '#connector-api';
import type { CollectionInfo } from '../server.js';
import type { OutgoingDocument, OutgoingDocuments } from './outgoing-documents.js';
import type { Attempt } from './states.js';

/** Whether the load leaves none of the collection's documents. */
export function replacesAll({ emptying, tableChange }: LoadPlan): boolean {
  return emptying !== null || (tableChange.kind === 'create' && tableChange.dropFirst);
}

/** Fails for a load that could not be made right after a failure, or whose names MongoDB would read as paths. */
export function checkLoad(load: LoadPlan): void {
  const { emptying, rules, transform } = load;
  const refuse = (reason: string): never => {
    throw new MillraceError('invalid_config', reason);
  };
  if (emptying?.by === 'delete' && emptying.span)
    refuse('a range cannot be replaced in MongoDB; load all again with recreateTarget');
  const names = transform.map(({ target }) => target.name);
  if (rules.ifExists === 'insert' && !replacesAll(load) && names.includes('_id'))
    refuse(
      'rows that have their own _id cannot be appended twice; use append_new, upsert or incremental_upsert, or rename the column',
    );
  const dotted = rules.ifExists !== 'insert' && names.find((name) => name.includes('.'));
  if (dotted) refuse(`an upsert would take the name "${dotted}" for a path; give the column another`);
}

/** Removes what an attempt that will never commit has written. It is safe to repeat. */
export async function undoAttempt(db: Db, table: string, attempt: Attempt): Promise<void> {
  await db.collection(workName(attempt)).drop();
  const [$gte, $lte] = [0, 2 ** 32 - 1].map((number) => numberedId(attempt, number));
  if (attempt.isUndone) await db.collection(table).deleteMany({ _id: { $gte, $lte } });
}

/** Writes the documents of one attempt. `requireClaim` stops it as soon as another has taken over. */
export class CollectionLoad {
  private readonly name: string;

  constructor(
    private readonly db: Db,
    private readonly load: LoadPlan,
    private readonly attempt: Attempt,
    private readonly documents: OutgoingDocuments,
    private readonly requireClaim: () => Promise<void>,
  ) {
    this.name = load.stateKey.table.name;
  }

  /**
   * Fills a work collection and renames it, so that readers see all of its documents at once. It gets the options and
   * the indexes of `model`. An attempt that has been undone has lost its work collection, and so cannot rename it.
   */
  async publish(model: CollectionInfo | undefined): Promise<RowCounts> {
    const { db, load, name } = this;
    const work = workName(this.attempt);
    await db.command({ create: work, ...model?.options });
    const rows = await this.insertInto(work);
    const indexes = model ? await db.collection(name).listIndexes({ promoteValues: false }).toArray() : [];
    const others = (indexes as Document[]).filter((index) => index.name !== '_id_' && !index.clustered);
    if (others.length > 0) await db.command({ createIndexes: work, indexes: others });
    await this.indexKey(work, !model);
    await this.requireClaim();
    await db.renameCollection(work, name, { dropTarget: replacesAll(load) });
    return rows;
  }

  async writeInPlace({ options }: CollectionInfo): Promise<RowCounts> {
    if (this.load.rules.ifExists === 'insert') return this.insertInto(this.name);
    // An update cannot be undone, so all values are converted once before the first is written.
    for await (const batch of this.documents.batches()) void batch;
    await this.indexKey(this.name, false);
    const rows = { ...NO_ROWS };
    await this.eachBatch(async (batch) => {
      const operations = batch.map((document) => this.upsertOf(document, options.collation !== undefined));
      const result = await this.db.collection(this.name).bulkWrite(operations);
      const updated = Math.min(result.modifiedCount, batch.length - result.upsertedCount);
      rows.inserted += result.upsertedCount;
      rows.updated += updated;
      rows[this.load.rules.ifExists === 'skip' ? 'skipped' : 'unchanged'] +=
        batch.length - result.upsertedCount - updated;
    });
    return { ...rows, read: this.documents.read, skipped: rows.skipped + this.documents.skipped };
  }

  private async insertInto(collection: string): Promise<RowCounts> {
    let inserted = 0;
    await this.eachBatch(async (batch) => {
      for (const document of batch) {
        if (!document.has('_id')) document.set('_id', numberedId(this.attempt, inserted));
        inserted++;
      }
      await this.db.collection(collection).insertMany(batch, { forceServerObjectId: true });
    });
    return { ...NO_ROWS, read: this.documents.read, skipped: this.documents.skipped, inserted };
  }

  /** The server takes one batch while the next is converted. */
  private async eachBatch(write: (batch: OutgoingDocument[]) => Promise<void>): Promise<void> {
    let writing = Promise.resolve();
    try {
      for await (const batch of this.documents.batches()) {
        await writing;
        await this.requireClaim();
        (writing = write(batch)).catch(() => undefined);
      }
    } finally {
      await writing;
    }
  }

  /** The fields that the mapping does not load are left as they are. */
  private upsertOf(document: OutgoingDocument, hasCollation: boolean): AnyBulkWriteOperation {
    const { key, rules, transform } = this.load;
    const [$set, $setOnInsert] = [new Map<string, unknown>(), new Map<string, unknown>()];
    for (const { target, onChange } of transform) {
      const isKept = rules.ifExists === 'skip' || onChange === 'ignore' || key.columns.includes(target.name);
      (isKept ? $setOnInsert : $set).set(target.name, document.get(target.name));
    }
    const filter = Object.fromEntries(key.columns.map((name) => [name, exactly(document.get(name), hasCollation)]));
    return { updateMany: { filter, update: { $set, $setOnInsert }, upsert: true } };
  }

  /** Without an index, each upsert would search the whole collection. */
  private async indexKey(name: string, unique: boolean): Promise<void> {
    const { rules, key } = this.load;
    if (rules.ifExists === 'insert' || key.columns.includes('_id')) return;
    const collection = this.db.collection(name);
    const isUsable = ({ key: fields, partialFilterExpression, sparse }: Document): boolean =>
      !partialFilterExpression &&
      !sparse &&
      key.columns.every((column) =>
        Object.keys(fields as Document)
          .slice(0, key.columns.length)
          .includes(column),
      );
    if ((await collection.indexes()).some(isUsable)) return;
    await collection.createIndex(new Map(key.columns.map((column) => [column, 1])), {
      unique,
      name: '_millrace_key_' + key.columns.join('_'),
    });
  }
}

/** A collation may take `a` for `A`. A pattern disregards it, and `$eq` beside that can still use the index. */
function exactly(value: unknown, hasCollation: boolean): Document {
  if (!hasCollation || typeof value !== 'string') return { $eq: value };
  const escaped = value.replace(/[^\w\P{ASCII}]/gu, (character) => `\\x{${character.charCodeAt(0).toString(16)}}`);
  return { $eq: value, $regex: `^${escaped}\\z` };
}

function workName({ id }: Attempt): string {
  return `_millrace_w_${id}`;
}

function numberedId({ id }: Attempt, number: number): ObjectId {
  return new ObjectId(id + number.toString(16).padStart(8, '0'));
}
