import type { Json, ReadPlan } from '#model';
import type { ReadContext } from '../database/sql-source.js';
import type { CapturedTable, LogSpan } from './change-log.js';
import type { TableRead } from './changed-rows.js';

/** What a read from the log adds to the context of a plain read. */
export type LogContext = ReadContext & {
  changes?: Omit<TableRead, keyof ReadContext> & { span: LogSpan };
  /** Set only in stored plans of earlier versions, for a read of all rows that ends with the marker of a whole table. */
  /** The `ChangeLog.incarnation` of the server that the read was planned on, and the history of the stored position. */
  plannedOn?: { incarnation: string; history?: string };
  /** Set until `fixInstant` has run. `from` is null in a first run. */
  pending?: { captured: CapturedTable; from: string | null; layout: string[][]; readsAll: boolean; stamp?: string };
};

export function contextOf({ context }: Pick<ReadPlan, 'context'>): LogContext {
  return context as unknown as LogContext;
}

export function asJson(value: object): Json {
  return value as Json;
}
