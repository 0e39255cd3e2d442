import {
  changeFeedOf,
  connectorOf,
  type ConnectorRegistry,
  isTransformed,
  itemAt,
  type LoadPlan,
  loadsDirectly,
} from '#model';
import type { Job } from '../steps/job.js';
import type { TableRun } from './table-run.js';
import { connectionOf } from './waits.js';

/** Whether the run may share a turn while it is planned. One with a timeout must not be slowed down by others. */
export function plansInBundle(run: TableRun, connectors: ConnectorRegistry): boolean {
  const { mapping, together, connections } = run.spec;
  if (together || mapping.targets || isTransformed(mapping) || mapping.options?.timeout !== undefined) return false;
  const ends = [mapping.source, mapping.target].map(({ connection }) => connections[connection]);
  return ends.some((config) => connectorOf(connectors, config)?.sharesSessions);
}

/** Whether the run may share a turn while its rows are moved, because there are few. */
export function loadsInBundle(run: TableRun, connectors: ConnectorRegistry): boolean {
  const { plan } = run;
  if (!plan || !run.isActive || !plansInBundle(run, connectors)) return false;
  const expectsNoRows = plan.commits.every(({ loads }) => loads.every(({ whenIdle }) => whenIdle === 'skip'));
  return plan.reads.every(
    ({ partitions, choice, isSmall }) => partitions.length === 1 && !choice && (isSmall === true || expectsNoRows),
  );
}

/** Returns the connection on whose session the job may be done beside others of its step, if there is one. */
export function sharedConnectionOf(job: Job, run: TableRun, connectors: ConnectorRegistry): string | undefined {
  const connection = connectionOf(job, run.plan, run.results.destinations);
  return connectorOf(connectors, run.spec.connections[connection])?.sharesSessions && mayShareSession(job, run)
    ? connection
    : undefined;
}

function mayShareSession(job: Job, { spec, plan, rowsByRead }: TableRun): boolean {
  if (job.step === 'inspect') return true;
  // Planning a feed may make a slot, which cannot be done in a transaction.
  if (job.step === 'plan') return !changeFeedOf(spec.mapping);
  if (!plan) return false;
  switch (job.step) {
    case 'extract': {
      const { snapshot, log } = itemAt(plan.reads, job.read);
      return snapshot === 'shared' && !log && !job.others;
    }
    case 'prepare':
      // A label that is added to an enum must be committed before it is used.
      return itemAt(plan.commits, job.commit).loads.every(({ transform }) =>
        transform.every(({ target }) => !target.enumChange),
      );
    case 'ingest':
      return true;
    case 'apply': {
      const commit = itemAt(plan.commits, job.commit);
      return !job.others && !loadsDirectly(commit, rowsByRead) && commit.loads.every(onlyWritesRows);
    }
    case 'finish':
      return job.ownOnly === true;
    default:
      return false;
  }
}

/** Whether the load runs none of the user's statements, and changes the definition of no table that exists. */
function onlyWritesRows({ preSql, postSql, templates, rejects, tableChange }: LoadPlan): boolean {
  if (preSql.length + postSql.length > 0 || templates || rejects) return false;
  return tableChange.kind === 'create'
    ? !tableChange.dropFirst
    : tableChange.add.length + tableChange.widen.length === 0;
}
