import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type KeyRanges, MillraceError, type RangeChecksum } from '#model';
import { bytesOf, formatRow, parseRows, StagedPartition, type StagingStore } from '#staging';
import type { HashedRows } from './comparison.js';

// An extractor compares inside its snapshot of the source, and may have no way to the target. So it writes each
// question for the target to staging, and reports it as its progress. The coordinator then has a loader stage the answer.

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 250;
/** A question is reported again this often, since a queue may lose progress. */
const REMINDER_MS = 1000;

/** Asks for the checksums of the ranges with `digits` digits, or without `digits` for a listing. */
interface Question {
  within: KeyRanges;
  digits?: number;
}

/** The questions of one read and their answers, in a folder of staging. */
export class TargetQuestions {
  constructor(
    private readonly staging: StagingStore,
    private readonly folder: string,
    private readonly signal?: AbortSignal,
  ) {}

  /** Returns the target's side of a comparison. `report` must get a loader to call `answer` with the id. */
  asRows(report: (id: string) => void): HashedRows {
    return {
      list: (within) => this.ask({ within }, report),
      checksums: async (within, digits) => {
        const csv = await bytesOf(this.ask({ within, digits }, report));
        return Array.from(parseRows(csv.toString()), ([range, rows, checksum, aside]) => ({
          range: String(range),
          rows: Number(rows),
          checksum: BigInt(String(checksum)),
          aside: Number(aside),
        }));
      },
    };
  }

  async answer(id: string, target: HashedRows): Promise<void> {
    const { within, digits } = await this.question(id);
    async function* rows(): AsyncGenerator<Uint8Array> {
      if (digits === undefined) yield* target.list(within);
      else yield Buffer.from((await target.checksums(within, digits)).map(checksumRow).join(''));
    }
    await this.answerTo(id).write(rows(), 'csv', () => undefined);
  }

  private async *ask(question: Question, report: (id: string) => void): AsyncGenerator<Uint8Array> {
    const text = JSON.stringify(question);
    // A repeated extract finds the answers that it has had. They still hold, or else the plan could not commit.
    const id = hash('sha256', text).slice(0, 32);
    const answer = this.answerTo(id);
    await this.staging.putIfAbsent(this.keyOf(id), Buffer.from(text));
    let [reportedAt, pause] = [0, FIRST_PAUSE_MS];
    for (;;) {
      const manifest = await answer.findManifest();
      if (manifest) {
        for (const chunk of answer.chunksOf(manifest)) yield* chunk.open();
        return;
      }
      if (Date.now() - reportedAt >= REMINDER_MS) {
        // This ends the wait if the run has ended and its folder has been removed.
        await this.question(id);
        reportedAt = Date.now();
        report(id);
      }
      this.signal?.throwIfAborted();
      await sleep((pause = Math.min(pause * 1.2, LONGEST_PAUSE_MS)));
    }
  }

  private async question(id: string): Promise<Question> {
    const stored = await this.staging.get(this.keyOf(id));
    if (stored) return JSON.parse((await bytesOf(stored)).toString()) as Question;
    throw new MillraceError(
      'plan_outdated',
      `staged file ${this.keyOf(id)} is gone; all processes must share one staging location`,
    );
  }

  private keyOf(id: string): string {
    return `${this.folder}/${id}.json`;
  }

  private answerTo(id: string): StagedPartition {
    return new StagedPartition(this.staging, `${this.folder}/${id}`);
  }
}

function checksumRow({ range, rows, checksum, aside }: RangeChecksum): string {
  return formatRow([range, rows, checksum, aside].map(String));
}
