import type { EntityManager, FindOptionsWhere } from 'typeorm';
import { NO_ROWS, type Run, type RunProgress, totalRows, wasSkipped } from '#model';
import { RunEntity } from './entities/run-entity.js';

export interface RunRecord {
  run: Run;
  progress: RunProgress | null;
  planId: string | null;
  cancelRequested: boolean;
  resumable: boolean;
  /** The child runs, which only the run of a wildcard or a workflow has. */
  children: Run[];
}

const NO_OUTCOME = { rows: NO_ROWS, watermark: null, warnings: [], error: null };

export function subjectOfRun(id: string): string {
  return `run ${id}`;
}

export async function findRecord(
  manager: EntityManager,
  where: FindOptionsWhere<RunEntity>,
  withTables = true,
): Promise<RunRecord | null> {
  const entity = await manager.findOneBy(RunEntity, where);
  if (entity?.isParent && !entity.isWorkflow && !withTables) return recordWithoutTables(manager, entity);
  return entity && recordOf(manager, entity);
}

export async function recordOf(manager: EntityManager, entity: RunEntity): Promise<RunRecord> {
  const { id, isParent, progress, planId, cancelRequested, resumable } = entity;
  const children = isParent ? await findChildren(manager, id) : [];
  const run = { ...runOf(entity), ...(isParent && { rows: totalRows(children) }) };
  return { run, progress, planId, cancelRequested, resumable, children };
}

/** Reads only the counts of a wildcard's tables, of which there may be thousands. */
async function recordWithoutTables(manager: EntityManager, entity: RunEntity): Promise<RunRecord> {
  const { id, progress, planId, cancelRequested, resumable } = entity;
  const sql = `SELECT ${rowCountsIn('outcome')} AS rows FROM _millrace_service_runs WHERE parent_id = $1 AND outcome IS NOT NULL`;
  const run = { ...runOf(entity), rows: totalRows(await manager.query<Pick<Run, 'rows'>[]>(sql, [id])) };
  return { run, progress, planId, cancelRequested, resumable, children: [] };
}

/**
 * Returns SQL for the `rows` of a JSON column. It is a regular expression, because PostgreSQL's JSON operators fail on a
 * value whose error message contains a NUL.
 */
export function rowCountsIn(column: string): string {
  return `substring(${column}::text FROM '"rows":([{][^}]*[}])')::json`;
}

export async function findChildren(manager: EntityManager, parentId: string): Promise<Run[]> {
  return (await manager.find(RunEntity, { where: { parentId }, order: { id: 'ASC' } })).map(runOf);
}

export function runOf(entity: RunEntity): Run {
  const { id, mapping, kind, isWorkflow, status, outcome, startedAt, finishedAt } = entity;
  const { parentId, isParent, ranAs, ofDeleted } = entity;
  const { rows, watermark, warnings, error } = outcome ?? NO_OUTCOME;
  const { cleared, options, verification, structure } = outcome ?? {};
  const times = { startedAt: startedAt?.toISOString() ?? null, finishedAt: finishedAt?.toISOString() ?? null };
  return {
    id,
    mapping,
    ...(isWorkflow && { workflow: mapping }),
    ...(kind && { kind }),
    status,
    ...(wasSkipped({ error }) && { skipped: true }),
    ...(parentId !== null && { parentId }),
    ...(isParent && { hasChildren: true }),
    ...(ranAs !== null && { ranAs }),
    ...(ofDeleted && { ofDeleted }),
    rows,
    watermark,
    ...times,
    warnings,
    error,
    cleared,
    options,
    verification,
    structure,
  };
}
