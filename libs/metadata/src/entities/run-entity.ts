import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { RunOutcome } from '#engine';
import type { Run, RunOptions, RunProgress, RunStatus } from '#model';

export const UNFINISHED: RunStatus[] = ['queued', 'running'];
export const RETRIABLE: RunStatus[] = ['failed', 'cancelled'];

@Entity('_millrace_service_runs')
export class RunEntity {
  @PrimaryColumn('uuid')
  id!: string;

  @Column('text')
  mapping!: string;

  /** The name under which it ran, if its mapping or workflow has been renamed since. */
  @Column('text', { name: 'ran_as', nullable: true })
  ranAs!: string | null;

  /** Whether its mapping or workflow was deleted, and another has taken the name. */
  @Column('boolean', { name: 'of_deleted', default: false })
  ofDeleted!: boolean;

  @Column('text')
  status!: RunStatus;

  /** It is null for an ordinary run. */
  @Column('text', { nullable: true })
  kind!: NonNullable<Run['kind']> | null;

  @Column('uuid', { name: 'parent_id', nullable: true })
  parentId!: string | null;

  /** A parent loads nothing itself, and runs for as long as any of its children does. */
  @Column('boolean', { name: 'is_parent', default: false })
  isParent!: boolean;

  /** Whether this is the run of a workflow, in which case `mapping` holds the workflow's name. */
  @Column('boolean', { name: 'is_workflow', default: false })
  isWorkflow!: boolean;

  /** The mappings of the siblings that must succeed first. */
  @Column('text', { array: true, default: '{}' })
  needs!: string[];

  /** The options that were held for the mapping's next run when this run started. */
  @Column('json', { nullable: true })
  held!: HeldOptions | null;

  /** Whether the run has failed and its chunks are kept for a retry. */
  @Column('boolean', { default: false })
  resumable!: boolean;

  /** When to try next to drop the run's work tables. It is null if none are left. */
  @Column('timestamptz', { name: 'sweep_at', nullable: true })
  sweepAt!: Date | null;

  /** The W3C `traceparent` of the span that queued the run. */
  @Column('text', { nullable: true })
  traceparent!: string | null;

  @Column('text', { name: 'idempotency_key', nullable: true })
  idempotencyKey!: string | null;

  @Column('text', { name: 'sealed_spec', select: false })
  sealedSpec!: string;

  /** A `Plan`. It is typed as `object` because the recursive type is too deep for TypeORM. */
  @Column('json', { nullable: true, select: false })
  plan!: object | null;

  @Column('text', { name: 'plan_id', nullable: true })
  planId!: string | null;

  @Column('json', { nullable: true })
  progress!: RunProgress | null;

  @Column('json', { nullable: true })
  outcome!: Omit<RunOutcome, 'status'> | null;

  @Column('boolean', { name: 'cancel_requested', default: false })
  cancelRequested!: boolean;

  @Column('uuid', { name: 'lease_token', nullable: true })
  leaseToken!: string | null;

  /** Only a run without a parent has an expiry. Its children are leased under the same token. */
  @Column('timestamptz', { name: 'lease_expires_at', nullable: true })
  leaseExpiresAt!: Date | null;

  /** How often it was claimed from a coordinator that had not released it, and so had died or frozen. */
  @Column('integer', { default: 0 })
  takeovers!: number;

  @Column('timestamptz', { name: 'started_at', nullable: true })
  startedAt!: Date | null;

  @Column('timestamptz', { name: 'finished_at', nullable: true })
  finishedAt!: Date | null;
}

export type NextRunOptions = Pick<RunOptions, 'truncateTarget' | 'recreateTarget'>;

export interface HeldOptions {
  /**
   * Identifies this request, so that a run clears only the options it used, and not ones that were set while it ran.
   */
  id: string;
  options: NextRunOptions;
}
