import type { Db } from 'mongodb';
import {
  type Column,
  type CommitPlan,
  type LoadInput,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type Plan,
  showTableName,
  type StagedChunks,
  type StateContent,
  type StateKey,
  type TableName,
  type TableState,
  type Target,
  type TargetInspection,
} from '#connector-api';
import { onlyLoadOf } from '#connector-api/rows';
import { explained } from '../errors.js';
import { type CollectionInfo, type Server, uuidOf } from '../server.js';
import { checkLoad, CollectionLoad, replacesAll, undoAttempt } from './collection-load.js';
import { OutgoingDocuments } from './outgoing-documents.js';
import { checkRights } from './rights.js';
import { newAttempt, resultIn, type StateDocument, stateOf, States } from './states.js';

/**
 * Loads collections. A transaction of MongoDB may last only a minute, so an attempt first claims the mapping's state,
 * then writes its documents, and commits by advancing that state if it still has the claim.
 */
export class MongoTarget implements Target {
  private readonly db: Db;
  private readonly store: States;

  constructor(private readonly server: Server) {
    // A write that a failover could undo must not count, whatever the URL says.
    this.db = server.db.client.db(server.db.databaseName, {
      writeConcern: { w: 'majority' },
      readPreference: 'primary',
    });
    this.store = new States(this.db);
  }

  inspect(table: TableName, runId?: string): Promise<TargetInspection> {
    return explained(this.inspectCollection(showTableName(table), runId));
  }

  checkRights(): Promise<void> {
    return explained(checkRights(this.db));
  }

  prepare(commit: CommitPlan): Promise<void> {
    return Promise.resolve(checkLoad(onlyLoadOf(commit)));
  }

  /** Does nothing, since the commit reads the chunks directly from staging. */
  ingest(): Promise<void> {
    return Promise.resolve();
  }

  async commit(plan: Plan, commit: CommitPlan, _rowsByRead: number[], staged: StagedChunks): Promise<LoadResult[]> {
    return [await explained(this.apply(plan, onlyLoadOf(commit), staged))];
  }

  explain(_plan: Plan, commit: CommitPlan): string[] {
    const load = onlyLoadOf(commit);
    checkLoad(load);
    const { name } = load.stateKey.table;
    const fields = load.transform.map(({ target }) => `${target.name} ${target.native.name}`).join(', ');
    const inPlace =
      load.rules.ifExists === 'insert'
        ? `insert into ${name}`
        : `upsert into ${name} by ${load.key.columns.join(', ')}`;
    const publishes = replacesAll(load) || load.tableChange.kind === 'create';
    return [
      `claim the mapping in _millrace_state, if it is still at version ${load.expectedVersion}`,
      ...(publishes ? [`insert into a work collection: ${fields}`, `rename it to ${name}`] : [`${inPlace}: ${fields}`]),
      'advance the state, if the claim still holds',
    ].map((step) => `-- ${step}`);
  }

  async fence(plan: Plan, commit: CommitPlan): Promise<LoadResult[] | null> {
    const { stateKey } = onlyLoadOf(commit);
    await explained(this.store.close(plan, stateKey));
    const result = resultIn(await explained(this.store.find(stateKey)), plan.runId);
    return result && [result];
  }

  sweep(commit: CommitPlan): Promise<void> {
    return explained(this.undoLostAttempts(onlyLoadOf(commit).stateKey));
  }

  writeState(key: StateKey, content: StateContent): Promise<void> {
    return explained(this.store.write(key, content));
  }

  async states(): Promise<TableState[]> {
    return (await explained(this.store.all())).map((state) => ({
      table: { name: state.table },
      state: stateOf(state),
    }));
  }

  renameState({ table, state }: TableState, to: string, content: StateContent): Promise<void> {
    return explained(this.store.rename({ table, mapping: state.mapping }, state.version, to, content));
  }

  identify(): Promise<string> {
    return Promise.resolve(this.server.identity);
  }

  close(): Promise<void> {
    return this.server.close();
  }

  private async inspectCollection(name: string, runId?: string): Promise<TargetInspection> {
    if (name.startsWith('_millrace_'))
      throw new MillraceError('invalid_config', 'names that begin with _millrace_ are kept for bookkeeping');
    const states = await this.store.all(name);
    const info = await this.collectionInfo(name);
    // A collection that another has put in its place has none of the columns. An attempt may have done that itself.
    const own = states.filter((state) => state.uuid === uuidOf(info) || state.attempts?.length);
    const columns = new Map(own.flatMap(columnsIn).map((column) => [column.name, column]));
    const isEmpty = !info || (await this.isEmpty(name));
    const latest = states.at(-1);
    const hasLostRows = latest?.isFilled && (isEmpty || !own.includes(latest));
    return {
      table: { name },
      columns: info ? [...columns.values()] : null,
      location: uuidOf(info),
      isEmpty,
      generation: Math.max(0, ...states.map((state) => stateOf(state).generation ?? 0)) + (hasLostRows ? 1 : 0),
      constraints: {},
      states: states.map(stateOf),
      committed: states.map((state) => resultIn(state, runId)).find(Boolean) ?? null,
    };
  }

  private async apply(plan: Plan, load: LoadPlan, staged: StagedChunks): Promise<LoadResult> {
    const { db, store } = this;
    const { stateKey: key, tableChange } = load;
    const earlier = resultIn(await store.find(key), plan.runId);
    if (earlier) return earlier;
    const chunks = await staged(load.inputs[0] as LoadInput);
    if (chunks.length === 0 && load.failIfEmpty)
      throw new MillraceError('empty_source', 'the source holds no rows, and options.failOnEmptySource is set');
    const attempt = newAttempt(!replacesAll(load));
    try {
      const state = await store.claim(plan, load, attempt);
      await this.undoLostAttempts(key);
      const info = await this.collectionInfo(key.table.name);
      if (!info && tableChange.kind === 'alter')
        throw new MillraceError('plan_outdated', 'the collection was dropped during the run');
      const isNew = !info || (tableChange.kind === 'create' && tableChange.dropFirst);
      const cleared = info && replacesAll(load) ? await this.countToReplace(info.name) : undefined;
      if (isNew) await store.forgetOthers(key);
      const documents = new OutgoingDocuments(chunks, load, await store.hashesOf(state));
      const writer = new CollectionLoad(db, load, attempt, documents, () => store.requireClaim(load, attempt));
      const rows = await (isNew || replacesAll(load)
        ? writer.publish(isNew ? undefined : info)
        : writer.writeInPlace(info));
      const result = {
        rows,
        ...(cleared !== undefined && { cleared }),
        watermark: load.nextState.position?.watermark ?? null,
        warnings: plan.warnings,
      };
      const loaded = load.transform.map(({ target }) => target);
      const kept = isNew ? [] : columnsIn(state).filter(({ name }) => !loaded.some((column) => column.name === name));
      const uuid = uuidOf(await this.collectionInfo(key.table.name));
      const isFilled = !(await this.isEmpty(key.table.name));
      await store.commit(plan, load, attempt, {
        result,
        columns: [...loaded, ...kept],
        uuid,
        isFilled,
        hashes: documents.hashes,
      });
      return result;
    } catch (error) {
      // If the server cannot be reached, the next attempt or the end of the run does this.
      await store
        .giveUp(key, attempt)
        .then(() => this.undoLostAttempts(key))
        .catch(() => undefined);
      const committed = resultIn(await store.find(key).catch(() => null), plan.runId);
      if (committed) return committed;
      throw error;
    }
  }

  /** An attempt that has lost its claim can never commit, so what it wrote may be removed by anyone at any time. */
  private async undoLostAttempts(key: StateKey): Promise<void> {
    const { attempts = [], owner } = (await this.store.find(key)) ?? {};
    for (const attempt of attempts.filter(({ id }) => id !== owner?.id)) {
      await undoAttempt(this.db, key.table.name, attempt);
      await this.store.noteRemoved(key, attempt);
    }
  }

  private async isEmpty(name: string): Promise<boolean> {
    return (await this.db.collection(name).findOne({}, { projection: { _id: 1 } })) === null;
  }

  private async countToReplace(name: string): Promise<number> {
    if (this.server.isSharded && (await this.db.command({ collStats: name })).sharded)
      throw new MillraceError('invalid_config', `a refresh would take the sharding from ${name}; use an upsert`);
    return this.db.collection(name).estimatedDocumentCount();
  }

  private async collectionInfo(name: string): Promise<CollectionInfo | undefined> {
    const info = await this.server.collectionInfo(name);
    if (!info || (info.type === 'collection' && !info.options.capped)) return info;
    throw new MillraceError(
      'invalid_config',
      `${name} is a view, a time series or capped, and only a plain collection can be loaded`,
    );
  }
}

function columnsIn(state: StateDocument | undefined): Column[] {
  return JSON.parse(state?.columns ?? '[]') as Column[];
}
