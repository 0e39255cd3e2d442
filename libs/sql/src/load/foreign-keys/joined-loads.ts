import { itemAt, listsBy, MillraceError, onlyRemoves, showTableName, type TableChange } from '#model';
import { finishTable, classifyRows, rejectAndWrite, removeRows } from '../compile-load.js';
import { rejectOrphans } from '../validation/constraint-rejects.js';
import {
  countLateDeletes,
  deleteAfterWrites,
  deleteCountedRows,
  forRemainingRows,
  prepareLateDeletes,
} from '../deletes/deletions.js';
import { cyclesInOrder, parentsFirst } from './dependency-order.js';
import { type JoinedLoad, type JoinedTable, joinTables, type Reference } from './joined-tables.js';
import { type LoadContext, PENDING } from '../load-context.js';
import {
  detachableColumns,
  detachChangingRows,
  detachRows,
  findMissingParent,
  postponableColumns,
  setPostponedColumns,
} from './postponed-keys.js';
import { type LoadStatement, asChanges } from '../statement.js';
import { changedReferencedColumns } from './unread-children.js';

/**
 * Applies loads whose tables refer to each other, so that every foreign key holds after each statement:
 *
 * 1. From children to parents, the rows that go and that nothing refers to are deleted, which frees their unique values.
 * 2. From parents to children, rows are updated and inserted.
 * 3. From children to parents, the other rows that go are deleted. Their children have been moved or deleted by then.
 *
 * `complete` has the run's loads that are idle or already applied, whose rows no cascade may reach either.
 */
export async function applyJoinedLoads(loads: JoinedLoad[], complete: LoadContext[]): Promise<void> {
  const { tables, references } = joinTables(loads, complete);
  const groups = cyclesInOrder(tables, references);
  const groupOf = new Map(groups.flatMap((group) => group.map((table) => [table, group] as const)));
  const cycles = listsBy(
    references.filter(({ parent, child }) => groupOf.get(parent) === groupOf.get(child)),
    ({ child }) => groupOf.get(child),
  );
  const childrenFirst = groups.toReversed();
  const changing = references.filter(
    ({ key, parent }) =>
      !key.cascadesUpdates && changedReferencedColumns(itemAt(parent.loads, 0).context, key).length > 0,
  );
  const deferred = new Set([...[...cycles.values()].flat(), ...changing].filter(({ key }) => key.deferral));
  for (const reference of deferred) await defer(reference);

  for (const load of childrenFirst.flat().flatMap((table) => table.loads)) {
    await load.run([...classifyRows(load.context, load.change), ...removeRows(load.context, load.change)]);
  }
  for (const reference of changing) await releaseChangingValues(reference);
  for (const group of groups) await writeRows(group, cycles.get(group) ?? []);
  for (const group of childrenFirst) await deleteRows(group, cycles.get(group) ?? []);

  for (const { key, child } of deferred)
    await itemAt(child.loads, 0).run(asChanges([key.deferral?.after ?? []].flat()));
  for (const load of loads) await load.run(finishTable(load.context, load.change));
}

async function defer({ key, child }: Reference): Promise<void> {
  await itemAt(child.loads, 0).run(asChanges([key.deferral?.before ?? []].flat()));
  for (const load of child.loads) {
    const { structure } = load.context.facts;
    const foreignKeys = structure.foreignKeys.map((own) => (own.name === key.name ? { ...own, deferred: true } : own));
    load.context = load.context.with({ structure: { ...structure, foreignKeys } });
  }
}

/** Whether the parent table is about to change a value outside its key that the foreign key refers to. */
async function changesReferencedValues({ key, parent }: Reference): Promise<boolean> {
  for (const load of parent.loads) {
    const { dialect, fromWork } = load.context;
    const columns = changedReferencedColumns(load.context, key);
    if (columns.length === 0) continue;
    const differs = load.context.inTarget(load.context.anyDiffers(columns));
    if (await load.finds(dialect.anyRowOf(`SELECT 1 ${fromWork} WHERE ${PENDING} AND ${differs}`))) return true;
  }
  return false;
}

/**
 * Clears the children's references to values that their parent is about to change. The parent cannot change a value
 * that children refer to, and they cannot take the new one first.
 */
async function releaseChangingValues(reference: Reference): Promise<void> {
  if (!(await changesReferencedValues(reference))) return;
  const { key, child } = reference;
  for (const load of child.loads) {
    const going = forRemainingRows(load.context, ({ where }) => detachRows(load.context, key, where));
    await load.run([...detachChangingRows(load.context, key), ...going]);
  }
}

/** Writes the rows of a group of tables. `cycle` has the references among them, and is empty for a single table. */
async function writeRows(tables: JoinedTable[], cycle: Reference[]): Promise<void> {
  const needed: Reference[] = [];
  // A child that is written before its parent's values change would be changed again by the foreign key's action.
  const overwritten = new Set<Reference>();
  for (const reference of cycle) {
    if (reference.key.actsOnUpdate && (await changesReferencedValues(reference))) overwritten.add(reference);
    if (overwritten.has(reference) || (await needsNewParents(reference))) needed.push(reference);
  }
  // Deferring a foreign key puts off its check, but not its action.
  const mayWait = (reference: Reference): boolean => isDeferred(reference) && !overwritten.has(reference);
  const { order, unbreakable } = parentsFirst(
    tables,
    needed.filter((reference) => !mayWait(reference)),
    ({ key, child }) => child.loads.every(({ context }) => postponableColumns(context, key).length > 0),
  );
  if (unbreakable.length > 0) throw noOrder(unbreakable);

  const waitingFor = listsBy(needed, ({ child }) => child);
  const written = new Set<JoinedTable>();
  for (const table of order) {
    const early = (waitingFor.get(table) ?? []).filter(({ parent }) => !written.has(parent));
    for (const load of table.loads.filter(({ context }) => !onlyRemoves(context.load.rules))) {
      const { context: plain } = load;
      const postponed = early.flatMap((one) => (mayWait(one) ? [] : postponableColumns(plain, one.key)));
      const context = (load.context = plain.with({
        postponed: [...new Set(postponed.map(({ target }) => target.name))],
        awaitsParents: (key) => early.some((one) => one.key.name === key.name) || plain.facts.awaitsParents(key),
      }));
      const orphans = table.parents.flatMap((one) =>
        rejectOrphans(context, one.key, one.parentsOf(load), early.includes(one)),
      );
      await load.run([...orphans, ...rejectAndWrite(context, load.change)]);
    }
    written.add(table);
  }
  for (const load of order.flatMap(({ loads }) => loads)) await load.run(setPostponedColumns(load.context));
}

async function needsNewParents({ key, child }: Reference): Promise<boolean> {
  for (const load of child.loads) {
    const query = findMissingParent(load.context, key);
    if (query === undefined ? load.context.loaded(key.columns).length > 0 : await load.finds(query)) return true;
  }
  return false;
}

async function deleteRows(tables: JoinedTable[], cycle: Reference[]): Promise<void> {
  const loads = deleteOrder(tables, cycle).flatMap((table) => table.loads);
  const runAll = async (
    statementsOf: (context: LoadContext, change: TableChange) => LoadStatement[],
  ): Promise<void> => {
    for (const load of loads) await load.run(statementsOf(load.context, load.change));
  };
  await runAll((context, change) => (onlyRemoves(context.load.rules) ? rejectAndWrite(context, change) : []));
  if (cycle.length === 0) return runAll(deleteAfterWrites);

  const keys = new Set(cycle.map(({ key }) => key));
  await runAll((context) => [...prepareLateDeletes(context, keys), ...countLateDeletes(context)]);
  for (const { key, child } of cycle) {
    for (const load of child.loads)
      await load.run(forRemainingRows(load.context, ({ where }) => detachRows(load.context, key, where)));
  }
  await runAll(deleteCountedRows);
}

/** Orders the tables for deleting. Children go first wherever their rows cannot be detached from their parents. */
function deleteOrder(tables: JoinedTable[], cycle: Reference[]): JoinedTable[] {
  const attached = cycle.filter(
    ({ key, child }) => detachableColumns(itemAt(child.loads, 0).context, key).length === 0,
  );
  // A cascade is never deferred, and may reach a row that another table still refers to.
  const { order, unbreakable } = parentsFirst(tables, attached, (one) => isDeferred(one) && !one.key.actsOnDelete);
  if (unbreakable.length === 0) return order.toReversed();
  // A cascade must go round the cycle, so the tables whose keys are checked immediately delete their rows before it
  // does.
  const checked = attached.filter((one) => !isDeferred(one));
  const urgent = new Set(checked.map(({ child }) => child));
  const childrenFirst = cyclesInOrder(tables, checked).flat().reverse();
  return [
    ...childrenFirst.filter((table) => urgent.has(table)),
    ...childrenFirst.filter((table) => !urgent.has(table)),
  ];
}

function isDeferred({ key }: Reference): boolean {
  return key.deferred === true || key.deferral !== undefined;
}

function noOrder(cycle: Reference[]): MillraceError {
  const keys = cycle.map(({ key }) => `"${key.name}" of ${showTableName(key.child)}`).join(' and ');
  return new MillraceError(
    'invalid_config',
    `new rows refer to each other through the foreign keys ${keys}, so no order of statements can load them; ` +
      'let a column of one of these keys hold NULL, or in PostgreSQL make one DEFERRABLE',
  );
}
