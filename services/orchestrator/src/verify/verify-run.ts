import { type BegunRun, outcomeOfError, retriesOf, retrying, type RunEnvironment, type RunOutcome } from '#engine';
import {
  DIFFERENCE_KINDS,
  type DifferenceCounts,
  MillraceError,
  runCancelled,
  type RunVerification,
  totalRows,
} from '#model';
import { type ComparedTable, dispatchVerify } from '#platform';
import type { FollowsService } from '../follows/follows.service.js';

const MOST_LISTED = 100;

/** The first of these results that any table has is that of the whole mapping. */
const WORST_FIRST: RunVerification['result'][] = ['failed', 'different', 'repaired', 'equal'];

/** Carries out a scheduled comparison, by jobs for a loader. It rejects only if the run is handed over. */
export async function coordinateVerification(
  { spec, control }: BegunRun,
  { dispatcher, lockPatienceMs }: RunEnvironment,
  follows: FollowsService,
): Promise<RunOutcome> {
  const { id: runId, mapping } = spec;
  const signal = AbortSignal.any([control.cancel, ...(control.handOver ? [control.handOver] : [])]);
  const compare = (repair?: string[]): Promise<ComparedTable[]> =>
    retrying(() => dispatchVerify(dispatcher, { step: 'verify', runId, repair }, signal), {
      retries: retriesOf(mapping),
      lockPatienceMs,
      signal,
      onRetry: (error) => control.onRetry(error),
    });
  try {
    if (control.failWith) throw control.failWith;
    const tables = await compare();
    const differing = tables.filter(({ result }) => result === 'different').map((table) => table.mapping);
    if (differing.length === 0 || !mapping.verify?.repair) return outcomeOfTables(tables);
    // A repair commits only if the table's state has not moved since it was planned, and every batch moves it.
    const repaired = await follows.whileStopped([mapping.name], () => compare(differing));
    return outcomeOfTables(tables.map((table) => repaired.find((one) => one.mapping === table.mapping) ?? table));
  } catch (error) {
    control.handOver?.throwIfAborted();
    return outcomeOfError(control.cancel.aborted ? runCancelled() : MillraceError.from(error));
  }
}

function outcomeOfTables(tables: ComparedTable[]): RunOutcome {
  const named = ({ mapping }: ComparedTable, text: string): string =>
    tables.length > 1 ? `${mapping}: ${text}` : text;
  const [error = null] = tables.flatMap((table) =>
    table.error ? { ...table.error, message: named(table, table.error.message) } : [],
  );
  const found: DifferenceCounts = { missing: 0, extra: 0, different: 0 };
  for (const table of tables) for (const kind of DIFFERENCE_KINDS) found[kind] += table.found[kind];
  return {
    status: error ? 'failed' : 'succeeded',
    rows: totalRows(tables),
    watermark: null,
    warnings: tables.flatMap((table) => table.warnings.map((text) => named(table, text))).slice(0, MOST_LISTED),
    error,
    verification: {
      result: WORST_FIRST.find((result) => tables.some((table) => table.result === result)) ?? 'equal',
      tables: tables.length,
      found,
      unequal: tables
        .filter(({ result }) => result !== 'equal')
        .slice(0, MOST_LISTED)
        .map((table) => ({ mapping: table.mapping, result: table.result, found: table.found })),
    },
  };
}
