import { type Chunk, itemAt, type LoadInput, type LoadPlan, type Plan, type ValueSize } from '#model';
import { bytesOf, parseRows, type StagingStore } from '#staging';
import { runNotes, stagedPartition } from '../staging-layout.js';
import { larger, NO_SIZE, outgrows, sizeOf } from './value-size.js';

/** The sizes of the values that a run has read, by `sizeKey`. */
export type MeasuredSizes = Record<string, ValueSize>;

/** `place` tells apart the columns of one name that a destination has in its table and in its work tables. */
export function sizeKey(place: 'target' | number, column: string): string {
  return `${place}:${column}`;
}

/**
 * Measures all that the plan has staged so far. If a column is too small for that, leaves a note from which the
 * coordinator plans again. Staged rows serve every kind of source alike, and cost the source no query.
 */
export async function noteOutgrownColumns(plan: Plan, loads: LoadPlan[], staging: StagingStore): Promise<void> {
  const byDestination: Record<number, MeasuredSizes> = {};
  let isOutgrown = false;
  for (const { destination = 0, inputs } of loads) {
    for (const input of inputs) {
      const sized = input.valueChecks.flatMap(({ sizing, column, from }) =>
        sizing ? { ...sizing, column, from } : [],
      );
      if (sized.length === 0) continue;
      const sizes = (byDestination[destination] ??= {});
      for await (const chunk of chunksStagedFor(input, plan, staging)) {
        for (const fields of parseRows((await bytesOf(chunk.open())).toString())) {
          for (const { key, column, from } of sized) {
            const text = fields[column] ?? null;
            if (text !== null) sizes[key] = larger(sizes[key] ?? NO_SIZE, sizeOf(text, from));
          }
        }
      }
      isOutgrown ||= sized.some(({ key, column, mayBecomeText }) =>
        outgrows(sizes[key] ?? NO_SIZE, itemAt(input.columns, column).type, mayBecomeText),
      );
    }
  }
  if (isOutgrown) await runNotes(staging, plan.runId, 0).writeOnce(noteName(plan), JSON.stringify(byDestination));
}

/**
 * Merges the sizes noted for this plan into `known`, which is indexed by destination. Returns whether there was a note.
 */
export async function learnSizes(plan: Plan, staging: StagingStore, known: MeasuredSizes[]): Promise<boolean> {
  const note = await runNotes(staging, plan.runId, 0).read(noteName(plan));
  if (note === null) return false;
  for (const [destination, sizes] of Object.entries(JSON.parse(note) as Record<string, MeasuredSizes>)) {
    const merged = (known[Number(destination)] ??= {});
    for (const [key, size] of Object.entries(sizes)) merged[key] = larger(merged[key] ?? NO_SIZE, size);
  }
  return true;
}

function noteName({ id }: Plan): string {
  return `sizes-${id}`;
}

async function* chunksStagedFor({ read }: LoadInput, plan: Plan, staging: StagingStore): AsyncGenerator<Chunk> {
  for (const partition of itemAt(plan.reads, read).partitions.keys()) {
    const staged = stagedPartition(staging, plan, read, partition);
    const manifest = await staged.findManifest();
    if (manifest) yield* staged.chunksOf(manifest);
  }
}
