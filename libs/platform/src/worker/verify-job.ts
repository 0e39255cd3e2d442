import { Connections, type Dispatcher, expandMapping, type Job, type RunSpec, verifyMapping } from '#engine';
import { type ConnectorRegistry, NO_ROWS, type Run, type RunVerification, type Verification } from '#model';

/** The job of a scheduled comparison, for a loader. It compares every table, or repairs those named in `repair`. */
export interface VerifyJob {
  step: 'verify';
  runId: string;
  repair?: string[];
}

/** What the job found in one table. `rows` are those of its repair. */
export type ComparedTable = RunVerification['unequal'][number] & Pick<Run, 'rows' | 'warnings' | 'error'>;

/** A server's dispatchers pass any job on to a `JobRunner`, though their types know only the engine's own jobs. */
export function dispatchVerify(dispatcher: Dispatcher, job: VerifyJob, signal: AbortSignal): Promise<ComparedTable[]> {
  return dispatcher.dispatch(job as unknown as Job, { signal }) as Promise<unknown> as Promise<ComparedTable[]>;
}

export async function compareTables(
  { mapping, connections }: RunSpec,
  repair: string[] | undefined,
  connectors: ConnectorRegistry,
  cancel: AbortSignal,
): Promise<ComparedTable[]> {
  const tables = await expandMapping(mapping, new Connections(connectors, connections, cancel));
  const options = { connectors, cancel, repair: repair !== undefined };
  const compared: ComparedTable[] = [];
  for (const table of tables.filter(({ name }) => repair?.includes(name) ?? true)) {
    compared.push(summaryOf(await verifyMapping({ mapping: table, connections }, options)));
    cancel.throwIfAborted();
  }
  return compared;
}

/** The keys that differ are left out, since they are values of rows, which belong on no queue and in no notice. */
function summaryOf({ mapping, status, rows, repair, warnings, error }: Verification): ComparedTable {
  const { missing, extra, different } = repair?.found ?? rows;
  return {
    mapping,
    result: status === 'equal' && repair ? 'repaired' : status,
    found: { missing, extra, different },
    rows: repair?.run.rows ?? NO_ROWS,
    warnings,
    error,
  };
}
