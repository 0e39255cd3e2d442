import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { BinaryRows } from './binary-rows.js';
import type { StoredColumn } from './requests.js';
import { type Share, TablePages } from './table-pages.js';

/** Fewer bytes are read in about the time that a thread takes to start. */
const BYTES_PER_THREAD = 32 * 1024 * 1024;
const MOST_THREADS = 4;

interface Survey {
  file: number;
  rootPage: number;
  columns: StoredColumn[];
}

/** Tells for each column whether all its values have a usual form of its type. Threads share a large table. */
export async function surveyPages(survey: Survey): Promise<boolean[]> {
  const threads = Math.floor(new TablePages(survey.file).estimateBytes(survey.rootPage) / BYTES_PER_THREAD);
  const of = Math.max(1, Math.min(threads, availableParallelism(), MOST_THREADS));
  const others = Array.from({ length: of - 1 }, async (_, index) => {
    const thread = new Worker(new URL(import.meta.url), {
      execArgv: [],
      workerData: [survey, { part: index + 1, of }],
    });
    return ((await once(thread, 'message')) as [boolean[]])[0];
  });
  const shares = [surveyShare(survey, { part: 0, of }), ...(await Promise.all(others))];
  return survey.columns.map((_, column) => shares.every((areUsual) => areUsual[column]));
}

function surveyShare({ file, rootPage, columns }: Survey, share: Share): boolean[] {
  const rows = new BinaryRows(columns);
  const leaves = new TablePages(file).visit(rootPage, rows, share);
  try {
    while (rows.areUsual.includes(true) && !leaves.next().done) rows.length = 0;
  } catch (error) {
    // SQL then reads the table, and reports what is wrong with it.
    if (error instanceof RangeError) return [];
    throw error;
  }
  return rows.areUsual;
}

if (!isMainThread) parentPort?.postMessage(surveyShare(...(workerData as [Survey, Share])));
