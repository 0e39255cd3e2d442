import {
  addressOf,
  type CommitPlan,
  EMPTY_STATE,
  type FileSettings,
  hasHistory,
  itemAt,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type Plan,
  type StagedChunks,
  type StateContent,
  type StateKey,
  type TableName,
  type TableState,
  type Target,
  type TargetInspection,
} from '#model';
import { makeScratchFolder } from '#staging';
import { alreadyHasState, changedDuringRename } from '#kits/state/state-errors';
import { superseded } from '#kits/state/superseded';
import { openOutlet } from '#kits/files/stores/open-outlet';
import type { Outlet } from '#kits/files/stores/outlet';
import type { FileConfig } from '../settings.js';
import { FileLoad } from './file-load.js';
import { ManifestLog, STATE_FOLDER } from './manifest-log.js';
import { REMEMBERED_RUNS, resultIn, stateIn } from './manifest.js';
import { TableFiles } from './table-files.js';

/** Writes a run's file as a draft, commits by publishing a manifest that names it, then puts it in its place. */
export class FileTarget implements Target {
  private outlet?: Promise<Outlet>;

  constructor(
    private readonly config: FileConfig,
    private readonly signal?: AbortSignal,
  ) {}

  async inspect(name: TableName, runId?: string, file?: FileSettings): Promise<TargetInspection> {
    const settings = { ...this.config, ...file };
    const table = TableFiles.of(name, settings);
    return this.withLog(table.file, async (log, outlet) => {
      const manifest = await log.read();
      // In this order, since a draft turns into the file.
      const pending = await log.isPending(manifest);
      const exists = pending || (await outlet.has(table.file)) || (await table.parts(outlet)) !== null;
      return {
        table: { name: table.file },
        columns: exists ? manifest.columns : null,
        isEmpty: !exists || manifest.isEmpty,
        constraints: {},
        fileFormat: settings.format,
        states: manifest.states.map((state) => ({ ...state, marks: undefined })),
        // A run whose file is not yet in place has to go on, and its commit then only finishes that.
        committed: pending ? null : resultIn(manifest, runId),
      };
    });
  }

  prepare(commit: CommitPlan): Promise<void> {
    const load = onlyLoadOf(commit);
    const fileLoad = this.fileLoadOf(load);
    return this.withLog(load.stateKey.table.name, async (log, outlet) => fileLoad.check(outlet, await log.settle()));
  }

  /** The commit reads the chunks where they are staged, so no row reaches the target in any other form. */
  ingest(): Promise<void> {
    return Promise.resolve();
  }

  commit(plan: Plan, commit: CommitPlan, _rowsByRead: number[], staged: StagedChunks): Promise<LoadResult[]> {
    const load = onlyLoadOf(commit);
    return this.withLog(load.stateKey.table.name, async (log, outlet) => {
      const manifest = await log.update(async (latest) => {
        if (resultIn(latest, plan.runId)) return null;
        if ((stateIn(latest, load.stateKey.mapping)?.version ?? 0) !== load.expectedVersion) throw superseded(load);
        if (latest.closed.includes(plan.id)) throw new MillraceError('plan_outdated', 'this plan has been given up');
        return this.fileLoadOf(load).draft(outlet, log.drafts, latest, plan, await staged(itemAt(load.inputs, 0)));
      });
      return [resultIn(manifest, plan.runId) ?? []].flat();
    });
  }

  explain(plan: Plan, commit: CommitPlan): string[] {
    return this.fileLoadOf(onlyLoadOf(commit)).explain(plan);
  }

  fence({ id, runId }: Plan, commit: CommitPlan): Promise<LoadResult[] | null> {
    return this.withLog(onlyLoadOf(commit).stateKey.table.name, async (log) => {
      const manifest = await log.update((latest) =>
        resultIn(latest, runId) || latest.closed.includes(id)
          ? null
          : { closed: [...latest.closed, id].slice(-REMEMBERED_RUNS) },
      );
      const result = resultIn(manifest, runId);
      return result && [result];
    });
  }

  sweep(commit: CommitPlan): Promise<void> {
    return this.withLog(onlyLoadOf(commit).stateKey.table.name, (log) => log.sweep());
  }

  writeState({ table, mapping }: StateKey, content: StateContent): Promise<void> {
    let written: string | undefined;
    return this.withLog(table.name, async (log) => {
      await log.update((latest) => {
        const before = stateIn(latest, mapping);
        if (before && JSON.stringify(before) === written) return null;
        const state = { ...content, mapping, version: (before?.version ?? 0) + 1, marks: before?.marks ?? {} };
        written = JSON.stringify(state);
        return { states: [...latest.states.filter((other) => other !== before), state] };
      });
    });
  }

  async states(): Promise<TableState[]> {
    const outlet = await this.openedOutlet();
    const found: TableState[] = [];
    for (const name of (await outlet.list(STATE_FOLDER))?.folders ?? []) {
      const { states } = await this.withLog(name, (log) => log.read());
      found.push(...states.map((state) => ({ table: { name }, state: { ...state, marks: undefined } })));
    }
    return found;
  }

  renameState({ table, state }: TableState, to: string, content: StateContent): Promise<void> {
    let written: string | undefined;
    return this.withLog(table.name, async (log) => {
      await log.update((latest) => {
        const [old, taken] = [stateIn(latest, state.mapping), stateIn(latest, to)];
        if (taken && JSON.stringify(taken) === written) return null;
        if (taken && hasHistory(taken)) throw alreadyHasState({ table, mapping: to });
        if (old?.version !== state.version) throw changedDuringRename({ table, mapping: state.mapping });
        const moved = { ...content, mapping: to, version: (taken?.version ?? 0) + 1, marks: old.marks };
        const emptied = { ...EMPTY_STATE, mapping: old.mapping, version: old.version + 1, marks: {} };
        written = JSON.stringify(moved);
        return {
          states: [...latest.states.filter((other) => other !== old && other !== taken), emptied, moved],
          jobs: latest.jobs?.map((job) => (job.mapping === old.mapping ? { ...job, mapping: to } : job)),
        };
      });
    });
  }

  identify(): Promise<string> {
    return Promise.resolve(addressOf(this.config) ?? '');
  }

  async close(): Promise<void> {
    await (await this.outlet?.catch(() => undefined))?.close();
  }

  private openedOutlet(): Promise<Outlet> {
    return (this.outlet ??= openOutlet(this.config, this.signal));
  }

  private fileLoadOf(load: LoadPlan): FileLoad {
    return new FileLoad(load, { ...this.config, ...load.file }, this.signal);
  }

  async withLog<T>(table: string, use: (log: ManifestLog, outlet: Outlet) => Promise<T>): Promise<T> {
    const outlet = await this.openedOutlet();
    const scratch = await makeScratchFolder();
    return use(new ManifestLog(outlet, table, scratch.path), outlet).finally(() => scratch.remove());
  }
}

function onlyLoadOf({ loads }: CommitPlan): LoadPlan {
  if (loads.length > 1) throw new MillraceError('invalid_config', 'several files cannot be published as one');
  return itemAt(loads, 0);
}
