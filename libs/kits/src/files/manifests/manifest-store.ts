import {
  addressOf,
  type CommitPlan,
  EMPTY_STATE,
  hasHistory,
  itemAt,
  type LoadPlan,
  type LoadResult,
  MillraceError,
  type Plan,
  type StateContent,
  type StateKeeper,
  type StateKey,
  type TableState,
} from '#model';
import { makeScratchFolder } from '#staging';
import { alreadyHasState, changedDuringRename } from '../../state/state-errors.js';
import type { FilePlace } from '../settings.js';
import { openDestination } from '../stores/open-destination.js';
import type { FileDestination } from '../stores/file-destination.js';
import { ManifestLog, STATE_FOLDER } from './manifest-log.js';
import { REMEMBERED_RUNS, resultIn, stateIn } from './manifest.js';

/** Keeps state and ledger in manifests in a folder, for a target that has no tables to keep them in. */
export class ManifestStore implements StateKeeper {
  private destination?: Promise<FileDestination>;

  constructor(
    private readonly place: FilePlace,
    protected readonly signal?: AbortSignal,
  ) {}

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
    const destination = await this.openedDestination();
    const found: TableState[] = [];
    for (const name of (await destination.list(STATE_FOLDER))?.folders ?? []) {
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
    return Promise.resolve(addressOf(this.place) ?? '');
  }

  async close(): Promise<void> {
    await (await this.destination?.catch(() => undefined))?.close();
  }

  private openedDestination(): Promise<FileDestination> {
    return (this.destination ??= openDestination(this.place, this.signal));
  }

  async withLog<T>(table: string, use: (log: ManifestLog, destination: FileDestination) => Promise<T>): Promise<T> {
    const destination = await this.openedDestination();
    const scratch = await makeScratchFolder();
    return use(new ManifestLog(destination, table, scratch.path), destination).finally(() => scratch.remove());
  }
}

export function onlyLoadOf({ loads }: CommitPlan): LoadPlan {
  if (loads.length > 1)
    throw new MillraceError('invalid_config', 'a target with no transactions cannot commit several loads as one');
  return itemAt(loads, 0);
}
