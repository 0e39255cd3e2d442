import { type Connections, membersOf, type RunSpec, type RunTree } from '#engine';
import type { HeldRun } from '#metadata';
import { destinationsOf, type Run, optionsInEffect, withHeldOptions } from '#model';
import type { RunsWithOptions } from './run-schemas.js';

/**
 * Lists the runs of a tree that will not be ordinary ones, by their own options or by those that are held. A wildcard
 * that has not listed its tables stands for all that have options held.
 */
export function unusualRunsOf(tree: RunTree, held: HeldRun[]): RunsWithOptions['items'] {
  const { spec, children = [] } = tree;
  if ('workflow' in spec || children.length > 0) return children.flatMap((child) => unusualRunsOf(child, held));
  if (spec.kind === 'verify') return [];
  const { name } = spec.mapping;
  const ofTables = held.filter(({ mapping, written }) => written === name && mapping !== name);
  const own = { mapping: name, options: held.find(({ mapping }) => mapping === name)?.options };
  return [own, ...ofTables].flatMap(({ mapping, options: waiting }) => {
    const options = optionsInEffect(withHeldOptions(spec.options ?? {}, waiting));
    return options ? { mapping, options } : [];
  });
}

/** Whether a run that failed or was cancelled is known to have changed no row of its targets. */
export function leftTargetUnchanged(
  { rows, cleared = 0, error }: Run,
  spec: RunSpec,
  connections: Connections,
): boolean {
  if (rows.inserted + rows.updated + rows.deleted + cleared > 0) return false;
  if (error?.code === 'worker_lost' || error?.message.includes('could not confirm')) return false;
  const destinations = membersOf(spec).flatMap(({ mapping }) => destinationsOf(mapping));
  // A user's own statements may commit by themselves, as TRUNCATE does in MySQL.
  return destinations.every(
    ({ target, preSql, postSql, templates }) =>
      !(preSql ?? postSql ?? templates) &&
      connections.namesFor('target').includes(target.connection) &&
      connections.capabilities(target.connection).guarantee !== 'at-least-once',
  );
}
