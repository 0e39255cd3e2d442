import { isDeepStrictEqual } from 'node:util';
import { Any, type EntityManager, In, type QueryDeepPartialEntity } from 'typeorm';
import { nameOfRun, type RunTree } from '#engine';
import { hasEnded, type Run } from '#model';
import { type Database, sharedLock } from './database.js';
import { RETRIABLE, RunEntity, UNFINISHED } from './entities/run-entity.js';
import { findHeld } from './next-runs.js';
import type { RunLease } from './run-lease.js';
import { findRecord, recordOf, runOf, type RunRecord, subjectOfRun } from './run-record.js';
import type { SecretBox } from './secret-box.js';

/** The result of a request for a run. A mapping or workflow has at most one unfinished run, which blocks any other. */
export type Admission = { admitted: RunRecord } | Refusal;
export type Refusal = { blockedBy: Run };

const RESTART = { cancelRequested: false, resumable: false, progress: null, outcome: null, finishedAt: null };
const NO_PLAN = { plan: null, planId: null, sweepAt: null };
const STARTED = { status: 'running' as const, startedAt: () => 'now()' };

/** Queues runs. Requests that queue several runs together are serialized by a lock across all processes. */
export class RunAdmissions {
  constructor(
    private readonly database: Database,
    private readonly box: SecretBox,
  ) {}

  /** Queues a run with its children. A repeated idempotency key returns the run that its first use created. */
  create(tree: RunTree, idempotencyKey?: string): Promise<Admission> {
    if (!tree.children) return this.createSingle(tree, idempotencyKey);
    const mapping = nameOfRun(tree);
    return this.database.exclusively('admission', async (manager) => {
      const original = idempotencyKey === undefined ? null : await findRecord(manager, { mapping, idempotencyKey });
      if (original) return { admitted: original };
      const refusal = await findUnfinished(manager, namesIn(tree));
      if (refusal) return refusal;
      await this.insert(manager, tree, { idempotencyKey });
      return admitted(manager, tree);
    });
  }

  /** Makes the claimed run of a wildcard the parent of its tables' runs, unless it was cancelled or taken over. */
  addChildren(id: string, { token }: RunLease, children: RunTree[]): Promise<Refusal | 'added' | 'stopped'> {
    return this.database.exclusively('admission', async (manager) => {
      const refusal = await findUnfinished(manager, children.flatMap(namesIn));
      if (refusal) return refusal;
      const stillLeased = { id, leaseToken: token, cancelRequested: false };
      const { affected } = await manager.update(RunEntity, stillLeased, { isParent: true });
      if (!affected) return 'stopped';
      for (const child of children) await this.insert(manager, child, { parentId: id });
      return 'added';
    });
  }

  /**
   * Queues a failed or cancelled run again, with those of its children that `tree` lists, and reopens its parents.
   * Returns null if the run is neither failed nor cancelled.
   */
  requeue(tree: RunTree): Promise<Admission | null> {
    return this.database.exclusively('admission', async (manager) => {
      const run = await manager.findOneByOrFail(RunEntity, { id: tree.spec.id });
      const parents = await findEndedParents(manager, run);
      const refusal = await findUnfinished(manager, [...namesIn(tree), ...parents.map(({ mapping }) => mapping)]);
      if (refusal) return refusal;
      if (!RETRIABLE.includes(run.status)) return null;
      for (const { id } of parents) await manager.update(RunEntity, { id }, { ...RESTART, status: 'running' });
      await this.restart(manager, tree);
      return admitted(manager, tree);
    });
  }

  /** Queues a run without children. Unique indexes detect conflicts, so concurrent triggers need no exclusive lock. */
  private async createSingle(tree: RunTree, idempotencyKey?: string): Promise<Admission> {
    const { id, mapping, kind, sealedSpec, traceparent } = this.queued(tree);
    const conflicting = [
      { mapping, status: In(UNFINISHED) },
      ...(idempotencyKey === undefined ? [] : [{ mapping, idempotencyKey }]),
    ];
    // The conflicting run may end between the insert and the lookup, in which case the insert is tried again.
    for (;;) {
      const added = await this.database.query(
        `INSERT INTO _millrace_service_runs (id, mapping, status, sealed_spec, traceparent, idempotency_key, kind)
         SELECT $1, $2, 'queued', $3, $4, $5, $6 FROM ${sharedLock('admission')} ON CONFLICT DO NOTHING RETURNING id`,
        [id, mapping, sealedSpec, traceparent, idempotencyKey, kind],
      );
      const admission = await this.database.use(async (manager) => {
        if (added.length > 0) return admitted(manager, tree);
        const found = await manager.findBy(RunEntity, conflicting);
        const original = found.find((run) => run.idempotencyKey === idempotencyKey);
        if (original) return { admitted: await recordOf(manager, original) };
        return found[0] && { blockedBy: runOf(found[0]) };
      });
      if (admission) return admission;
    }
  }

  private async insert(manager: EntityManager, tree: RunTree, place: QueryDeepPartialEntity<RunEntity>): Promise<void> {
    const { spec, children = [], needs = [], traceparent } = tree;
    await manager.insert(RunEntity, {
      ...this.queued(tree),
      ...place,
      isWorkflow: 'workflow' in spec,
      needs,
      ...(children.length > 0 && { isParent: true, ...STARTED }),
    });
    for (const child of children) await this.insert(manager, { ...child, traceparent }, { parentId: spec.id });
  }

  private async restart(manager: EntityManager, tree: RunTree): Promise<void> {
    const run = await manager.findOneBy(RunEntity, { id: tree.spec.id, status: In(RETRIABLE) });
    if (!run) return;
    const { needs = run.needs } = tree;
    await manager.update(
      RunEntity,
      { id: run.id },
      {
        ...this.queued(tree),
        ...RESTART,
        ofDeleted: false,
        ...(!(await this.mayResume(manager, run, tree)) && NO_PLAN),
        ...(run.isParent ? STARTED : { startedAt: null, needs }),
      },
    );
    for (const child of tree.children ?? []) await this.restart(manager, { ...child, traceparent: tree.traceparent });
  }

  /** A stored plan can be resumed only with the mapping, connections and options that it was made from. */
  private async mayResume(manager: EntityManager, run: RunEntity, { spec }: RunTree): Promise<boolean> {
    if (!run.resumable) return false;
    const { id, mapping, held } = run;
    const { sealedSpec } = await manager.findOneOrFail(RunEntity, {
      where: { id },
      select: { id: true, sealedSpec: true },
    });
    return (
      isDeepStrictEqual(this.box.open(subjectOfRun(id), sealedSpec), JSON.parse(JSON.stringify(spec))) &&
      held?.id === (await findHeld(manager, mapping))?.id
    );
  }

  private queued(tree: RunTree): Pick<RunEntity, 'id' | 'mapping' | 'kind' | 'status' | 'sealedSpec' | 'traceparent'> {
    const { spec, traceparent = null } = tree;
    const sealedSpec = this.box.seal(subjectOfRun(spec.id), spec);
    const kind = 'workflow' in spec ? null : (spec.kind ?? null);
    return { id: spec.id, mapping: nameOfRun(tree), kind, status: 'queued', sealedSpec, traceparent };
  }
}

function namesIn(tree: RunTree): string[] {
  return [nameOfRun(tree), ...(tree.children ?? []).flatMap(namesIn)];
}

async function admitted(manager: EntityManager, { spec: { id } }: RunTree): Promise<Admission> {
  return { admitted: await recordOf(manager, await manager.findOneByOrFail(RunEntity, { id })) };
}

async function findUnfinished(manager: EntityManager, names: string[]): Promise<Refusal | null> {
  const where = { mapping: Any(names), status: In(UNFINISHED) };
  const blocking = await manager.findOne(RunEntity, { where, order: { id: 'ASC' } });
  return blocking && { blockedBy: runOf(blocking) };
}

async function findEndedParents(manager: EntityManager, { parentId }: RunEntity): Promise<RunEntity[]> {
  const parent = parentId === null ? null : await manager.findOneBy(RunEntity, { id: parentId });
  return parent && hasEnded(parent.status) ? [parent, ...(await findEndedParents(manager, parent))] : [];
}
