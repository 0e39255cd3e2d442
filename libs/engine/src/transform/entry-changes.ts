import { createHmac } from 'node:crypto';
import {
  type ChecksumRequest,
  type Condition,
  type EntryChecksum,
  identityOf,
  incrementalOf,
  isAggregated,
  referencesIn,
} from '#model';
import { scannedChecksum } from '../compare/source-checksum.js';
import type { Destination } from '../planning/destination.js';
import type { PlanDraft } from '../planning/plan-draft.js';
import type { EntryChanges } from '../planning/plan-facts.js';
import { loadsRows } from '../planning/purpose.js';
import { mergesChanges } from '../planning/reload.js';
import type { Leaf } from '../planning/leaves.js';
import type { TargetOutputs } from './outputs.js';
import { leavesOf, type Node, type Relation } from './relations.js';

interface Checked {
  leaf: Leaf;
  checksum: EntryChecksum;
  hasChanged: boolean;
  /** Whether old rows may have been purged since the last run, or it is not known that they were not. */
  mayBePurged: boolean;
}

/**
 * Finds what the cursor or the feed of a merging load cannot show: that another entry of its join has changed, or that
 * a row has left a group of its aggregate. It must be called before the rows are read.
 */
export async function findEntryChanges(
  destination: Destination,
  relation: Relation,
  outputs: TargetOutputs,
  draft: PlanDraft,
): Promise<EntryChanges | undefined> {
  const { mapping, stored, options, target } = destination;
  const { detectJoinedChanges = true, emptyGroups } = mapping.options ?? {};
  if (!loadsRows(draft.purpose) || !mergesChanges(mapping) || mapping.oneOff) return undefined;
  // These runs leave rows out on purpose, so the next ordinary run must still see the change.
  if (options.range ?? (options.truncateTarget && stored.position)) return { checksums: stored.checksums };
  const removesGroups = isAggregated(mapping) && emptyGroups !== 'keep';
  const checked: Checked[] = [];
  for (const leaf of new Set(leavesOf(relation.nodes))) {
    const isWatched = leaf.drives ? removesGroups : detectJoinedChanges && leaf.loaded !== 'target';
    if (isWatched) checked.push(await check(leaf, destination, relation, outputs, draft));
  }
  if (checked.length === 0) return undefined;
  const checksums = Object.fromEntries(checked.map(({ leaf, checksum }) => [leaf.field, checksum]));
  const changed = checked.find(({ hasChanged }) => hasChanged);
  if (!isAggregated(mapping)) {
    // A state without checksums is from an earlier version, which gives nothing to compare with.
    const reloads = changed && stored.position && stored.checksums;
    return { checksums, reload: reloads ? `the joined rows of "${changed.leaf.alias}" have changed` : undefined };
  }
  if (!changed && stored.position) return { checksums };
  const isShared = target.states.some((other) => other.mapping !== mapping.name && other.columns);
  const isInDoubt =
    checked.some(({ leaf, mayBePurged }) => leaf.drives && mayBePurged) ||
    (isShared && mapping.target.scope === undefined);
  return { checksums, allGroups: { absent: emptyGroups ?? (isInDoubt ? 'refuse' : 'delete') } };
}

async function check(
  leaf: Leaf,
  { stored }: Destination,
  relation: Relation,
  { outputs, filter }: TargetOutputs,
  draft: PlanDraft,
): Promise<Checked> {
  const { selection, description, drives, field, alias } = leaf;
  const joins = joinsOf(relation.nodes);
  const namesIn = (users: Condition[]): string[] =>
    (description?.columns ?? [])
      .map(({ name }) => name)
      .filter((name) =>
        users.some(({ expression }) =>
          referencesIn(expression).some((one) => one.column === name && one.alias === alias),
        ),
      );
  // A redacted or nullified column is left out, since its values must not be guessable from the state.
  const visible = outputs.filter(({ settings }) => (settings?.mask?.method ?? 'hmac') === 'hmac');
  const columns = namesIn([...joins, ...relation.where, ...filter, ...visible]).filter(
    (name) => !description?.volatile?.includes(name),
  );
  const secret = visible.find(({ settings }) => settings?.mask)?.settings?.mask?.secret ?? '';
  const digestOf = (value: unknown): string =>
    createHmac('sha256', secret).update(JSON.stringify(value)).digest('hex').slice(0, 24);
  const { table, query, file } = selection;
  const definition = digestOf([table, query, selection.filter, file, columns, joins.map((one) => one.expression)]);
  const before = stored.checksums?.[field];

  const by = drives ? incrementalOf(leaf.copy) : undefined;
  const key = identityOf(description?.primaryKey ?? [], description?.columns ?? []);
  const masked = namesIn(outputs.filter(({ settings }) => settings?.mask));
  const request: ChecksumRequest = {
    selection,
    columns,
    oldest: by && { by, key: key.some((name) => masked.includes(name)) ? [] : key },
    previous: { oldestRow: before?.oldestRow, version: before?.definition === definition ? before.version : undefined },
  };
  // What an earlier mapping of the same transaction writes cannot be seen yet, and its table may not even exist.
  if (leaf.loaded === 'pending' && draft.pendingTables().some(({ mayChange }) => mayChange)) {
    return { leaf, checksum: { definition, value: 'unknown' }, hasChanged: true, mayBePurged: true };
  }
  const use = leaf.kept ?? ((action) => draft.connections.withSource(selection.connection, action));
  const found = await use(async (source) => (await source.checksum?.(request)) ?? scannedChecksum(source, request));
  const value = found.value === null ? (before?.value ?? '') : digestOf(found.value);
  return {
    leaf,
    checksum: { definition, value, version: found.version, oldestRow: found.oldestRow },
    hasChanged: before?.definition !== definition || before.value !== value,
    mayBePurged: before?.oldestRow === undefined || found.lostOldestRow === true,
  };
}

/** Collects all SQL by which the nodes are joined and their steps are computed. */
function joinsOf(nodes: Node[]): Condition[] {
  return nodes.flatMap((node) => [
    ...(node.on ? [{ ...node.on, expression: [node.join, ...node.on.expression] }] : []),
    ...('step' in node ? [...joinsOf(node.step.nodes), ...node.step.where, ...node.step.outputs] : []),
  ]);
}
