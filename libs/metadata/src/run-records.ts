import { Any, In, IsNull, LessThan } from 'typeorm';
import { outcomeOfError, type RunSpec, type RunStore, type RunTree } from '#engine';
import { MillraceError, type Plan, type Run, runCancelled, type RunStatus } from '#model';
import type { Database } from './database.js';
import { RunEntity, UNFINISHED } from './entities/run-entity.js';
import { type Page, pageOf, type PageRequest } from './page.js';
import { endParent, endRuns, findSubtree } from './run-endings.js';
import { findRecord, runOf, type RunRecord, subjectOfRun } from './run-record.js';
import type { SecretBox } from './secret-box.js';

export interface RunFilter {
  mapping?: string;
  status?: RunStatus;
  /** Leaves out the children of wildcards and workflows. */
  topLevel?: boolean;
}

/** Runs as the API and the workers see them. What a coordinator writes goes through its `RunLease`. */
export class RunRecords implements RunStore {
  constructor(
    private readonly database: Database,
    private readonly box: SecretBox,
  ) {}

  /** Returns the run's decrypted specification, which is a `RunSpec` except for the run of a workflow. */
  async spec<Spec extends RunTree['spec'] = RunSpec>(id: string): Promise<Spec> {
    return this.box.open(subjectOfRun(id), (await this.column(id, 'sealedSpec')).sealedSpec);
  }

  /** Returns the run with all its descendants. */
  async tree(rootId: string): Promise<RunTree> {
    const runs = await this.database.use(async (manager) =>
      manager.find(RunEntity, {
        where: { id: Any(await findSubtree(manager, [rootId])) },
        select: { id: true, parentId: true, needs: true, sealedSpec: true },
        order: { id: 'ASC' },
      }),
    );
    const trees = new Map(
      runs.map(({ id, needs, sealedSpec }): [string, RunTree] => [
        id,
        { spec: this.box.open(subjectOfRun(id), sealedSpec), needs },
      ]),
    );
    for (const { id, parentId } of runs) {
      const parent = trees.get(parentId ?? '');
      if (parent) (parent.children ??= []).push(trees.get(id) as RunTree);
    }
    return trees.get(rootId) as RunTree;
  }

  async status(id: string): Promise<RunStatus> {
    return (await this.column(id, 'status')).status;
  }

  async plan(id: string): Promise<Plan | null> {
    return (await this.column(id, 'plan')).plan as Plan | null;
  }

  /** Without `withTables`, the run of a wildcard comes without its children. */
  find(id: string, withTables = true): Promise<RunRecord | null> {
    return this.database.use((manager) => findRecord(manager, { id }, withTables));
  }

  /** Lists runs, newest first. Run ids sort by time. */
  async page({ mapping, status, topLevel, limit, after }: RunFilter & PageRequest): Promise<Page<Run>> {
    const where = {
      ...(mapping && { mapping }),
      ...(status && { status }),
      ...(topLevel && { parentId: IsNull() }),
      ...(after && { id: LessThan(after) }),
    };
    const found = await this.database.use((manager) =>
      manager.find(RunEntity, { where, order: { id: 'DESC' }, take: limit + 1 }),
    );
    return pageOf(found.map(runOf), limit, ({ id }) => id);
  }

  count(status: RunStatus, topLevel = false): Promise<number> {
    return this.database.use((manager) =>
      manager.countBy(RunEntity, { status, ...(topLevel && { parentId: IsNull() }) }),
    );
  }

  async findUnfinished(mapping: string): Promise<Run | null> {
    const found = await this.database.use((manager) => findRecord(manager, { mapping, status: In(UNFINISHED) }));
    return found?.run ?? null;
  }

  /** Finds an unfinished run of the named mapping, or of any table of the wildcard with this name. */
  async findUnfinishedWithin(name: string): Promise<Run | null> {
    const sql = `SELECT mapping FROM _millrace_service_runs
      WHERE status = ANY ($2) AND (mapping = $1 OR starts_with(mapping, $1 || '.')) ORDER BY id LIMIT 1`;
    const [found] = await this.database.query<{ mapping: string }>(sql, [name, UNFINISHED]);
    return found ? this.findUnfinished(found.mapping) : null;
  }

  async unfinishedAmong(ids: string[]): Promise<string[]> {
    const sql = 'SELECT id FROM _millrace_service_runs WHERE id = ANY ($1) AND status = ANY ($2)';
    return (await this.database.query<{ id: string }>(sql, [ids, UNFINISHED])).map(({ id }) => id);
  }

  findRepeated(mapping: string, idempotencyKey: string): Promise<RunRecord | null> {
    return this.database.use((manager) => findRecord(manager, { mapping, idempotencyKey }));
  }

  /** A queued run ends here. A running one is only marked: its coordinator must find out whether it committed. */
  requestCancel(runId: string): Promise<void> {
    return this.database.exclusively('admission', async (manager) => {
      const id = Any(await findSubtree(manager, [runId]));
      await endRuns(manager, { id, status: 'queued' }, outcomeOfError(runCancelled()));
      await manager.update(RunEntity, { id, status: 'running' }, { cancelRequested: true });
      // Parents are ended here because they may have no coordinator yet. Ids sort by time, so descending order ends a
      // wildcard before its workflow.
      const parents = await manager.find(RunEntity, { where: { id, isParent: true }, order: { id: 'DESC' } });
      for (const parent of parents) await endParent(manager, parent.id);
    });
  }

  private async column<Name extends 'sealedSpec' | 'plan' | 'status'>(
    id: string,
    name: Name,
  ): Promise<Pick<RunEntity, Name>> {
    const found = await this.database.use((manager) =>
      manager.findOne(RunEntity, { where: { id }, select: { id: true, [name]: true } }),
    );
    if (found) return found;
    throw new MillraceError('not_found', `there is no run ${id}; all processes must share one MILLRACE_DATABASE_URL`);
  }
}
