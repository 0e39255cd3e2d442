import pLimit from 'p-limit';
import { type CommitPlan, inputsOf, itemAt, type LoadPlan, type PartitionProgress, type Plan } from '#model';
import { CHUNK_BYTES, type Volume } from '#staging';
import { mayBeIdle } from '../steps/idle-loads.js';
import type { Dispatcher } from '../steps/job.js';

export interface TransferControl {
  signal: AbortSignal;
  /** Called before a work table is made. */
  onPreparing(): void;
  onProgress(partitions: PartitionProgress[]): void;
  /** Called once the source is no longer needed. */
  onExtracted(): Promise<void>;
}

/**
 * Moves every partition through staging into the work tables of these commits, and returns the number of rows of each
 * read. The first failure stops the other partitions.
 */
export async function transfer(
  plan: Plan,
  open: number[],
  dispatcher: Dispatcher,
  control: TransferControl,
): Promise<number[]> {
  const failure = new AbortController();
  const signal = AbortSignal.any([control.signal, failure.signal]);
  const ids = { runId: plan.runId, planId: plan.id };
  const partitions = plan.reads.flatMap(({ partitions, derived }, read) =>
    partitions.map(({ label }, partition) => ({ read, partition, label, isDerived: derived !== undefined })),
  );
  const progress = partitions.map(({ label }, index): PartitionProgress => ({
    index,
    label,
    status: 'queued',
    rows: 0,
    bytes: 0,
    loadedRows: 0,
  }));
  const ingestSlots = plan.commits.map(({ sessions }) => pLimit(sessions ?? Infinity));
  let extracting = partitions.filter(({ isDerived }) => !isDerived).length;
  const rowsByRead = plan.reads.map(() => 0);
  const prepared = new Map<string, Promise<null>>();

  /** Makes the work tables of the loads that `wanted` picks, unless that has been asked for already. */
  async function prepare(commit: number, wanted: (load: LoadPlan) => boolean): Promise<void> {
    const loads = itemAt(plan.commits, commit).loads.flatMap((load, index) => (wanted(load) ? index : []));
    if (loads.length === 0) return;
    control.onPreparing();
    const key = `${commit}: ${loads.join()}`;
    if (!prepared.has(key))
      prepared.set(key, dispatcher.dispatch({ step: 'prepare', ...ids, commit, loads }, { signal }));
    await prepared.get(key);
  }

  async function move(index: number): Promise<void> {
    const { read, partition, isDerived } = itemAt(partitions, index);
    const takes = (commit: number): boolean =>
      open.includes(commit) && inputsOf(itemAt(plan.commits, commit), read).length > 0;
    const report = (change: Partial<PartitionProgress>): void => {
      progress[index] = { ...(progress[index] as PartitionProgress), ...change };
      control.onProgress([...progress]);
    };
    const prepareForRows = (commit: number): Promise<void> =>
      prepare(commit, (load) => mayBeIdle(load) && itemAt(load.inputs, 0).read === read);
    let early: Promise<Volume | null>[] | undefined;
    const ingestEarly = async ({ ingestsEarly }: CommitPlan, commit: number): Promise<Volume | null> => {
      if (!ingestsEarly || !takes(commit)) return null;
      return prepareForRows(commit)
        .then(() => dispatcher.dispatch({ step: 'early_ingest', ...ids, read, partition, commit }, { signal }))
        .catch(() => null);
    };
    const onExtracting = (soFar: Volume): void => {
      report({ status: 'extracting', ...soFar });
      // By now the first chunk is staged, and the partition is worth the extra job.
      if (soFar.bytes > CHUNK_BYTES && !isDerived) early ??= plan.commits.map(ingestEarly);
    };
    try {
      const volume = await dispatcher.dispatch(
        { step: isDerived ? 'transform' : 'extract', ...ids, read, partition },
        { signal, onProgress: onExtracting },
      );
      report({ status: early ? 'loading' : 'extracted', ...volume });
      rowsByRead[read] = itemAt(rowsByRead, read) + volume.rows;
      if (!isDerived && --extracting === 0) await control.onExtracted();
      for (const [commit, slot] of ingestSlots.entries()) {
        if (!takes(commit) || volume.rows === 0 || (await early?.[commit])) continue;
        await prepareForRows(commit);
        await slot(() =>
          dispatcher.dispatch(
            { step: 'ingest', ...ids, read, partition, commit },
            { signal, onProgress: ({ rows }) => report({ status: 'loading', loadedRows: rows }) },
          ),
        );
      }
      report({ status: 'loaded', loadedRows: volume.rows });
    } catch (error) {
      if (!signal.aborted) report({ status: 'failed' });
      failure.abort(error);
      await Promise.all(early ?? []);
    }
  }

  for (const commit of open) await prepare(commit, (load) => !mayBeIdle(load));
  control.onProgress([...progress]);
  for (const stage of [false, true]) {
    await Promise.all(partitions.flatMap(({ isDerived }, index) => (isDerived === stage ? move(index) : [])));
    signal.throwIfAborted();
  }
  return rowsByRead;
}
