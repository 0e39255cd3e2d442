import type { Timestamp } from 'mongodb';
import {
  ChangesUnknown,
  findByName,
  MillraceError,
  parseTableName,
  type Position,
  type Reload,
  requireByName,
  showTableName,
  type SourceSelection,
} from '#connector-api';
import { type Server, uuidOf } from '../server.js';
import { Elements } from './bson.js';
import { changedKeys } from './changed-keys.js';
import { documentsOf } from './changed-rows.js';
import { Collection, type CollectionFacts, notBelow } from './collection.js';
import { Documents, parseFilter } from './documents.js';
import { Fields, type StoredFields } from './fields.js';

/** Browsing and proposing a mapping load nothing, and so look only at this many documents. */
const SAMPLE_DOCUMENTS = 1000;

export interface Survey {
  collection: Collection;
  /** Set if the change stream does not have every change since the mapping's position. */
  reload?: Reload;
}

/**
 * Finds the fields and types of all documents that a run will read. The fields of earlier runs are kept, so that a run
 * which reads only changes need look only at those.
 */
export async function surveyCollection(server: Server, selection: SourceSelection): Promise<Survey> {
  const { use } = selection;
  const facts = await factsOf(server, selection);
  const documents = new Documents(server, facts.name, parseFilter(selection.filter));
  const flatten = server.config.flatten ?? false;
  const remembered = use?.memory as StoredFields | undefined;
  // The first field is `_id`. Without a document, the others were only assumed.
  const earlier = remembered?.fields?.[0]?.kinds.length && remembered.flatten === flatten ? remembered : undefined;
  const fields = new Fields(flatten, earlier);
  const take = async (batches: AsyncIterable<Buffer[]>): Promise<void> => {
    for await (const batch of batches) for (const document of batch) fields.survey(new Elements(document));
  };
  const cursorOf = (): ReturnType<Fields['columns']>[number] | undefined => {
    const named = fields.columns().map((one) => ({ ...one, name: one.column.name }));
    return use?.incremental?.column === undefined ? undefined : findByName(use.incremental.column, named);
  };
  let reload: Reload | undefined;
  if (!use)
    await take(documents.find({}, { limit: SAMPLE_DOCUMENTS, ...(facts.uuid !== null && { sort: { _id: 1 } }) }));
  else if (use.from?.kind === 'log') {
    if (!earlier) await take(documents.find());
    reload = await surveyChanges(server, documents, facts, use.from, take);
  } else {
    const { floor } = (use.from?.detail ?? {}) as { floor?: string | null };
    await take(documents.find(earlier && !use.span ? notBelow(cursorOf()?.field, floor) : {}));
  }
  if (fields.id.kinds === 0) fields.assume(use?.namedColumns ?? []);
  return {
    collection: new Collection(server, documents, { ...facts, cursor: cursorOf()?.column.name }, fields),
    reload,
  };
}

async function factsOf(server: Server, { table = '', schema }: SourceSelection): Promise<CollectionFacts> {
  // A database has no schemas, so a dot is part of the name.
  const written = showTableName(parseTableName(table, schema));
  const found =
    (await server.collectionInfo(written)) ??
    (await server.collectionInfo(requireByName('collection', written, await server.collectionNames()).name));
  if (!found) throw new MillraceError('not_found', `collection "${written}" does not exist`);
  const uuid = found.type === 'collection' ? (uuidOf(found) ?? '') : null;
  return { name: found.name, uuid, isCapped: found.options.capped === true };
}

async function surveyChanges(
  server: Server,
  documents: Documents,
  facts: CollectionFacts,
  from: Position,
  take: (batches: AsyncIterable<Buffer[]>) => Promise<void>,
): Promise<Reload | undefined> {
  const now = await server.latestTime();
  if (!now || facts.uuid === null) return undefined;
  async function* keysAndDocuments(time: Timestamp): AsyncGenerator<Buffer[]> {
    for await (const keys of changedKeys(server, facts, from, time)) {
      // A deleted key may have a type that no document has.
      yield keys;
      yield* documentsOf(documents, keys, time, false);
    }
  }
  try {
    await take(keysAndDocuments(now));
    return undefined;
  } catch (error) {
    if (error instanceof ChangesUnknown) return error.reload;
    throw error;
  }
}
