import {
  addedColumn,
  type Column,
  holds,
  type LoadPlan,
  MillraceError,
  sameType,
  showTableName,
  type TableChange,
  widen,
} from '#model';
import type { Dialect } from '../../dialect.js';
import { type Change, asChanges } from '../statement.js';

/**
 * What is left to do of the planned change, given the table as it is now. Another mapping may have created or changed
 * it since the plan was made; if that leaves the plan wrong, the run plans again.
 */
export function pendingChange(dialect: Dialect, load: LoadPlan, actual: Column[] | null): TableChange {
  const planned = load.tableChange;
  if (planned.kind === 'create' && (planned.dropFirst || !actual)) return planned;
  if (!actual) outdated(load);
  const mayAdd = planned.kind === 'create' ? planned.columns : planned.add;
  const mayWiden = planned.kind === 'create' ? [] : planned.widen;
  const change: TableChange = { kind: 'alter', add: [], widen: [] };
  for (const needed of [...load.transform.map(({ target }) => target), ...Object.values(load.managedColumns)]) {
    const named = ({ name }: Column): boolean => name === needed.name;
    const found = actual.find(named);
    if (found && sameType(found.type, needed.type) && !awaitsRedefinition(found, needed)) continue;
    if (!found && mayAdd.some(named)) change.add.push(needed);
    else if (
      found &&
      mayWiden.some(named) &&
      (needed.isFromFloat ? found.type.kind === 'float' : holds(needed.type, found.type))
    )
      change.widen.push({ ...needed, attributes: found.attributes });
    else if (found && load.origin !== undefined && [...mayAdd, ...mayWiden].some(named))
      change.widen.push(...widenedForBoth(dialect, load, found, needed));
    else if (!found || load.origin === undefined || !isWiderOfKind(found, needed)) outdated(load);
  }
  return change;
}

function awaitsRedefinition(found: Column, needed: Column): boolean {
  const [before, after] = [found, needed].map(({ native }) => native.name.replace(/ COLLATE \w+$/, ''));
  return needed.isRedefined === true && before !== after;
}

function isWiderOfKind(wide: Column, narrow: Column): boolean {
  return holds(wide.type, narrow.type) && (wide.type.kind === 'text') === (narrow.type.kind === 'text');
}

/**
 * Widens a column to hold both types, since sources that share a table may each plan their own. A new plan would not
 * help, because the first source's column is rolled back with the commit.
 */
function widenedForBoth(dialect: Dialect, { stateKey }: LoadPlan, found: Column, needed: Column): Column[] {
  if (isWiderOfKind(found, needed)) return [];
  const both = dialect.storedAs(addedColumn(found.name, widen(found.type, needed.type)));
  if (isWiderOfKind(both, found) && isWiderOfKind(both, needed)) {
    return [{ ...both, nullable: found.nullable, attributes: found.attributes }];
  }
  throw new MillraceError(
    'invalid_config',
    `column "${found.name}" is ${needed.native.name} here and ${found.native.name} in another source of ${showTableName(stateKey.table)}; ` +
      'give it one type under "columns"',
  );
}

function outdated({ stateKey }: LoadPlan): never {
  throw new MillraceError('plan_outdated', `table ${showTableName(stateKey.table)} was changed during the run`);
}

export function dropOldTable(dialect: Dialect, load: LoadPlan, change: TableChange): Change[] {
  const drops = change.kind === 'create' && change.dropFirst;
  return drops ? [{ sql: dialect.dropTable(dialect.table(load.stateKey.table)) }] : [];
}

export function compileDdl(dialect: Dialect, load: LoadPlan, change: TableChange): Change[] {
  const table = dialect.table(load.stateKey.table);
  if (change.kind === 'create') {
    return [...dropOldTable(dialect, load, change), { sql: dialect.createTable(table, change.columns, change.index) }];
  }
  const alterations = [
    ...change.add.map((column) => dialect.addColumn(table, column)),
    ...change.widen.map((column) => dialect.changeType(table, column)),
  ];
  return alterations.length > 0 ? [...lockBriefly(dialect, load, 'altered'), ...asChanges(alterations)] : [];
}

/** Locks the table for DDL, or fails as busy. `purpose` completes the message "… so it cannot be". */
export function lockBriefly(dialect: Dialect, { stateKey: { table } }: LoadPlan, purpose: string): Change[] {
  const explain = (error: MillraceError): MillraceError =>
    error.code === 'conflict'
      ? new MillraceError('busy', `another session is using ${showTableName(table)}, so it cannot be ${purpose}`)
      : error;
  return (dialect.lockBriefly?.(dialect.table(table)) ?? []).map((sql) => ({ sql, explain }));
}
