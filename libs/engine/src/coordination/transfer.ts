import pLimit from 'p-limit';
import { type CommitPlan, inputsOf, itemAt, type PartitionProgress, type Plan } from '#model';
import { CHUNK_BYTES, type Volume } from '#staging';
import type { Dispatcher } from '../steps/job.js';

export interface TransferControl {
  signal: AbortSignal;
  onProgress(partitions: PartitionProgress[]): void;
  /** Called once the source is no longer needed. */
  onExtracted(): Promise<void>;
}

/** Moves every partition through staging into the work tables of these commits. The first failure stops the others. */
export async function transfer(
  plan: Plan,
  open: number[],
  dispatcher: Dispatcher,
  control: TransferControl,
): Promise<void> {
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

  async function move(index: number): Promise<void> {
    const { read, partition, isDerived } = itemAt(partitions, index);
    const takes = (commit: number): boolean =>
      open.includes(commit) && inputsOf(itemAt(plan.commits, commit), read).length > 0;
    const report = (change: Partial<PartitionProgress>): void => {
      progress[index] = { ...(progress[index] as PartitionProgress), ...change };
      control.onProgress([...progress]);
    };
    let followers: Promise<Volume | null>[] | undefined;
    const follow = async ({ follows }: CommitPlan, commit: number): Promise<Volume | null> =>
      follows && takes(commit)
        ? dispatcher.dispatch({ step: 'follow', ...ids, read, partition, commit }, { signal }).catch(() => null)
        : null;
    const onExtracting = (soFar: Volume): void => {
      report({ status: 'extracting', ...soFar });
      // By now the first chunk is staged, and the partition is worth the extra job.
      if (soFar.bytes > CHUNK_BYTES && !isDerived) followers ??= plan.commits.map(follow);
    };
    try {
      const volume = await dispatcher.dispatch(
        { step: isDerived ? 'transform' : 'extract', ...ids, read, partition },
        { signal, onProgress: onExtracting },
      );
      report({ status: followers ? 'loading' : 'extracted', ...volume });
      if (!isDerived && --extracting === 0) await control.onExtracted();
      for (const [commit, slot] of ingestSlots.entries()) {
        if (!takes(commit) || (await followers?.[commit])) continue;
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
      await Promise.all(followers ?? []);
    }
  }

  control.onProgress([...progress]);
  for (const stage of [false, true]) {
    await Promise.all(partitions.flatMap(({ isDerived }, index) => (isDerived === stage ? move(index) : [])));
    signal.throwIfAborted();
  }
}
