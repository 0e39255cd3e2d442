import { inputsOf, itemAt, type Plan, type Reload } from '#model';
import type { StagingStore } from '#staging';
import { runNotes } from '../staging-layout.js';

// An extractor may find that the log does not have every change. It leaves a note for the run's next plan, which then
// compares source and target.

const NOTE = 'unknown-changes';

/** Leaves the note for every destination that takes the read. */
export async function noteUnknownChanges(
  staging: StagingStore,
  plan: Plan,
  read: number,
  reload: Reload,
): Promise<void> {
  const note = JSON.stringify(reload);
  const { destination: owner = 0 } = itemAt(plan.reads, read);
  const takers = plan.commits.flatMap((commit) => inputsOf(commit, read).map(({ load }) => load.destination ?? 0));
  for (const destination of new Set([owner, ...takers]))
    await runNotes(staging, plan.runId, destination).writeOnce(NOTE, note);
}

/** Returns the notes of a run that has this many destinations, each after the index of its destination. */
export async function readUnknownChanges(
  staging: StagingStore,
  runId: string,
  destinations: number,
): Promise<[number, Reload][]> {
  const notes: [number, Reload][] = [];
  for (let destination = 0; destination < destinations; destination++) {
    const text = await runNotes(staging, runId, destination).read(NOTE);
    if (text !== null) notes.push([destination, JSON.parse(text) as Reload]);
  }
  return notes;
}
