import { itemAt, type LoadPlan, MillraceError, type ReadPlan, type StagedChunks, type Target } from '#model';
import { batches, type Volume } from '#staging';
import type { Connections } from '../connections.js';

export interface Deriving {
  connections: Connections;
  rowsByRead: number[];
  chunksOf: StagedChunks;
  stage(rows: AsyncIterable<Uint8Array>): Promise<Volume>;
}

/** Runs a derived read's query on its engine, and stages the result. */
export function deriveRows(read: ReadPlan, deriving: Deriving): Promise<Volume> {
  const { connection, derived } = read;
  if (!derived) throw new MillraceError('internal', 'the read is not derived');
  const { landing, own } = derived;
  return deriving.connections.reaching(connection, own?.memoryLimit, async (connections) => {
    const check = (analyze: boolean): Promise<void> =>
      connections.withTarget(connection, async (target) => target.checkLanded?.(landing, deriving.rowsByRead, analyze));
    async function* rows(): AsyncGenerator<Uint8Array> {
      yield* connections.streamSource(connection, (source) => source.read(read, itemAt(read.partitions, 0)));
      // This is checked before the manifest is written: a work table that was emptied or swept meanwhile would have
      // given too few rows without any error.
      if (!own) await check(false);
    }
    for (;;) {
      try {
        if (own) {
          const { chunksAtOnce } = connections.capabilities(connection);
          await connections.withTarget(connection, (target) =>
            land(target, connection, landing, deriving, chunksAtOnce),
          );
        }
        await check(true);
        return await deriving.stage(rows());
      } catch (error) {
        // DuckDB's memory limit has now been raised for this file. A repeat of the job would start with a new file, so
        // the query is repeated here.
        if (!own || MillraceError.from(error).code !== 'low_memory') throw error;
      }
    }
  });
}

async function land(
  target: Target,
  connection: string,
  landing: LoadPlan,
  deriving: Deriving,
  atOnce?: number,
): Promise<void> {
  await target.prepare({ connection, loads: [landing] });
  for (const input of landing.inputs) {
    for await (const batch of batches(await deriving.chunksOf(input), undefined, atOnce))
      await target.ingest(landing, input, batch);
  }
}
