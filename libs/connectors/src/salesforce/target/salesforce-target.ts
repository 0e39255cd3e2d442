import { join } from 'node:path';
import {
  type CommitPlan,
  itemAt,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type Plan,
  type RunNotes,
  type StagedChunks,
  type StateContent,
  type StateKey,
  type StoredReject,
  type TableName,
  type TableState,
  type Target,
  type TargetInspection,
} from '#model';
import { makeScratchFolder } from '#staging';
import { type Manifest, NO_MANIFEST, resultIn, stateIn } from '#kits/files/manifests/manifest';
import { onlyLoadOf } from '#kits/files/manifests/manifest-store';
import { SalesforceApi } from '../api.js';
import { columnToLoad, isCompound } from '../fields.js';
import type { SalesforceConfig } from '../settings.js';
import { BulkLoad } from './bulk-load.js';
import { journalInNotes } from './job-journal.js';
import { OutgoingRows } from './outgoing-rows.js';
import { checkLoad, operationOf, sentColumns } from './record-layout.js';
import { RejectLog } from './reject-log.js';
import { requireOpen, SalesforceState } from './salesforce-state.js';

/**
 * Loads into Salesforce. It writes the records first and the state afterwards, so after a failure
 * upserts are sent again and inserts are looked up.
 */
export class SalesforceTarget implements Target {
  private readonly api: SalesforceApi;
  private opened?: SalesforceState;

  constructor(
    private readonly config: SalesforceConfig,
    private readonly signal?: AbortSignal,
  ) {
    this.api = new SalesforceApi(config, signal);
  }

  async inspect(table: TableName, runId?: string): Promise<TargetInspection> {
    const { name, fields } = await this.api.describe(table.name);
    const manifest = await this.manifestOf(name);
    return {
      table: { name },
      columns: fields.filter((field) => !isCompound(field)).map(columnToLoad),
      isEmpty: !(await this.api.first({ operation: 'query', soql: `SELECT Id FROM ${name}` })),
      constraints: {},
      states: manifest.states.map((state) => ({ ...state, marks: undefined })),
      committed: resultIn(manifest, runId),
    };
  }

  async prepare(commit: CommitPlan): Promise<void> {
    const load = onlyLoadOf(commit);
    checkLoad(load);
    // The state store is tested now, so that a failure to write it is found before any record is
    // sent.
    await (await this.store())?.probe(load.stateKey.table.name);
  }

  /**
   * Does nothing: the commit reads the chunks from staging, so that no record is sent before all
   * have been read.
   */
  ingest(): Promise<void> {
    return Promise.resolve();
  }

  async commit(
    plan: Plan,
    commit: CommitPlan,
    _rowsByRead: number[],
    staged: StagedChunks,
    notes: RunNotes,
  ): Promise<LoadResult[]> {
    const load = onlyLoadOf(commit);
    const manifest = await this.manifestOf(load.stateKey.table.name);
    const earlier = resultIn(manifest, plan.runId);
    if (earlier) return [earlier];
    const state = stateIn(manifest, load.stateKey.mapping);
    requireOpen(manifest, plan, load);
    const chunks = await staged(itemAt(load.inputs, 0));
    if (chunks.length === 0 && load.failIfEmpty) {
      throw new MillraceError('empty_source', 'the source holds no rows, and options.failOnEmptySource is set');
    }
    return [await this.deliver(plan, load, new OutgoingRows(chunks, load, state?.marks ?? {}), notes, manifest)];
  }

  explain(_plan: Plan, commit: CommitPlan): string[] {
    const load = onlyLoadOf(commit);
    checkLoad(load);
    const operation = operationOf(load);
    const fields = sentColumns(load).map(({ target }) => target.name);
    const by = operation === 'insert' ? '' : ` by ${load.key.columns.join(', ')}`;
    return [
      `-- ${operation} ${load.stateKey.table.name}${by} in Bulk API 2.0 jobs: ${fields.join(', ')}`,
      ...(this.config.state ? [`-- then record the run in ${this.config.state.path}`] : []),
    ];
  }

  async fence(plan: Plan, commit: CommitPlan): Promise<LoadResult[] | null> {
    return (await this.store())?.files.fence(plan, commit) ?? null;
  }

  async sweep(commit: CommitPlan): Promise<void> {
    await (await this.store())?.files.sweep(commit);
  }

  async writeState(key: StateKey, content: StateContent): Promise<void> {
    await (await this.requireStore('watermark')).files.writeState(key, content);
  }

  async states(): Promise<TableState[]> {
    return (await this.store())?.files.states() ?? [];
  }

  async renameState(from: TableState, to: string, content: StateContent): Promise<void> {
    await (await this.requireStore('watermark')).files.renameState(from, to, content);
  }

  identify(): Promise<string> {
    return this.api.org();
  }

  async *rejects(key: StateKey): AsyncGenerator<StoredReject> {
    yield* (await this.requireStore('rejects')).rejects(key);
  }

  async close(): Promise<void> {
    await this.opened?.files.close();
  }

  private async deliver(
    plan: Plan,
    load: LoadPlan,
    rows: OutgoingRows,
    notes: RunNotes,
    before: Manifest,
  ): Promise<LoadResult> {
    const store = await this.store();
    const scratch = await makeScratchFolder();
    const rejects = new RejectLog(plan, load, join(scratch.path, 'rejects'));
    const journal = store?.journal(plan, load) ?? journalInNotes(notes);
    const bulk = new BulkLoad(this.api, load, rejects, journal, this.config.checkedJobs ?? []);
    try {
      await rows.check(rejects);
      rejects.refuseTooMany(rows.read);
      const counts = await bulk.send(rows);
      const result = {
        rows: counts,
        watermark: load.nextState.position?.watermark ?? null,
        warnings: [...plan.warnings],
      };
      await rejects.flush();
      if (store) {
        return await store.record(plan, load, {
          result,
          hashes: rows.hashes,
          before,
          jobs: operationOf(load) === 'insert' ? bulk.jobs.length : undefined,
          rejects: rejects.stored > 0 ? rejects.path : undefined,
        });
      }
      if (rejects.count > 0) {
        const jobs = bulk.jobs.length > 0 ? `; Salesforce lists its own for 7 days under ${bulk.jobs.join(', ')}` : '';
        result.warnings.push(`rejected rows are not kept without "state.path"${jobs}; ${rejects.example}`);
      }
      return result;
    } catch (error) {
      throw bulk.explainFailure(error, store !== undefined);
    } finally {
      await scratch.remove();
    }
  }

  private async manifestOf(object: string): Promise<Manifest> {
    return (await (await this.store())?.read(object)) ?? NO_MANIFEST;
  }

  private async store(): Promise<SalesforceState | undefined> {
    const { state } = this.config;
    return state && (this.opened ??= new SalesforceState(state, await this.api.org(), this.signal));
  }

  private async requireStore(what: string): Promise<SalesforceState> {
    const store = await this.store();
    if (store) return store;
    throw new MillraceError('invalid_config', `it has no "state.path", and so keeps no ${what}`);
  }
}
