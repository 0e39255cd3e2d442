import { showTableName } from '#model';
import { type LoadContext, PENDING } from '../load-context.js';
import { includesKey } from '../writes/placeholders.js';
import { reject, type RejectCause } from './rejects.js';
import { removals } from '../deletes/removals.js';
import type { Change, LoadStatement } from '../statement.js';
import { type CheckConstraint, type ForeignKey, refersToItself, type UniqueIndex } from '../target-structure.js';
import { writesByTemplate } from '../work-table.js';

/** With `rejects`: sets aside the rows that the target's own checks, foreign keys and unique indexes would refuse. */
export function rejectConstraintViolations(context: LoadContext): LoadStatement[] {
  const { facts } = context;
  const { checks, foreignKeys, uniques } = facts.structure;
  if (!rejectsViolations(context)) return [];
  const keys = foreignKeys.filter((key) => !key.hidden && !facts.awaitsParents(key));
  // A row that is rejected keeps its old unique values and is missing as a parent, which can affect further rows.
  const repeat = [
    ...keys.filter(refersToItself).flatMap((key) => withoutParent(context, key, [context])),
    ...uniques.filter((index) => !includesKey(context, index)).flatMap((index) => duplicates(context, index)),
  ];
  return [
    ...checks.flatMap((check) => failingCheck(context, check)),
    ...keys.filter((key) => !refersToItself(key)).flatMap((key) => withoutParent(context, key)),
    ...(repeat.length > 0 ? [{ repeat }] : []),
  ];
}

/**
 * Rejects rows that would lose or lack their parent, for a load with `rejects` whose parent table is loaded too. Those
 * are the rows whose parents the `parents` loads will delete and, if those loads are still `toCome`, the rows whose
 * parents they will not insert. The target would notice neither while this load writes.
 */
export function rejectOrphans(
  context: LoadContext,
  key: ForeignKey,
  parents: LoadContext[],
  toCome: boolean,
): Change[] {
  const rows = rejectsViolations(context) && !key.hidden && proposedRows(context, key.columns);
  if (!rows) return [];
  const { dialect } = context;
  const same = key.columns.map((name, at) => `going.millrace_${at} = proposed.${dialect.identifier(name)}`);
  const listed = key.parentColumns.map((name, at) => `t.${dialect.identifier(name)} AS millrace_${at}`).join(', ');
  const deleted = parents.flatMap((parent) =>
    removals(parent).map(({ where, onlyIf }) => {
      const going = `(SELECT ${listed} FROM ${parent.target} t WHERE ${where}) going`;
      const picked = `SELECT DISTINCT millrace_row AS row_id FROM ${rows} JOIN ${going} ON ${same.join(' AND ')}`;
      return { ...reject(context, missingParent(key), '1 = 1', picked), onlyIf };
    }),
  );
  return [...deleted, ...(toCome ? withoutParent(context, key, parents) : [])];
}

function rejectsViolations({ load }: LoadContext): boolean {
  const writes = load.rules.ifNotExists === 'insert' || ['insert', 'update'].includes(load.rules.ifExists);
  return load.rejects !== null && writes && !writesByTemplate(load);
}

function missingParent({ name, parent, columns }: ForeignKey): RejectCause {
  const reason = `the target's foreign key "${name}" finds no row in ${showTableName(parent)}`;
  return { kind: 'check', reason, column: columns.join(', ') };
}

function failingCheck(context: LoadContext, { name, columns, condition }: CheckConstraint): Change[] {
  const rows = proposedRows(context, columns);
  if (!rows) return [];
  const cause = { kind: 'check', reason: `the target's check "${name}" failed`, column: columns.join(', ') } as const;
  return [
    reject(context, cause, '1 = 1', `SELECT DISTINCT millrace_row AS row_id FROM ${rows} WHERE NOT (${condition})`),
  ];
}

/**
 * Rejects the rows that have no parent. `coming` are the loads of the parent table that have not written their rows
 * yet.
 */
function withoutParent(context: LoadContext, key: ForeignKey, coming: LoadContext[] = []): Change[] {
  const { dialect } = context;
  const { columns, parent, parentColumns } = key;
  const rows = proposedRows(context, columns);
  if (!rows) return [];
  const values = columns.map((column) => `proposed.${dialect.identifier(column)}`);
  const missingIn = (from: string, others: string[], ...conditions: string[]): string =>
    `NOT EXISTS (SELECT 1 ${from} WHERE ${[...values.map((value, at) => `${others[at]} = ${value}`), ...conditions].join(' AND ')})`;
  const stored = parentColumns.map((column) => `p.${dialect.identifier(column)}`);
  const orphaned = [
    ...values.map((value) => `${value} IS NOT NULL`),
    missingIn(`FROM ${dialect.table(parent)} p`, stored),
    ...coming.flatMap((other) => {
      const staged = other.loaded(parentColumns).map(({ value }) => value);
      return staged.length === values.length ? [missingIn(other.fromWork, staged, PENDING)] : [];
    }),
  ];
  const picked = `SELECT DISTINCT millrace_row AS row_id FROM ${rows} WHERE ${orphaned.join(' AND ')}`;
  return [reject(context, missingParent(key), '1 = 1', picked)];
}

/**
 * Rejects rows that would violate a unique index. A row of the target keeps its value, and among new rows with one
 * value the lowest key wins.
 */
function duplicates(context: LoadContext, { name, columns, parts, where, nullsCollide }: UniqueIndex): Change[] {
  const { load, key, target } = context;
  const rows = proposedRows(context, columns);
  if (!rows) return [];
  const claimed = parts.map((_, at) => `millrace_part${at}`);
  const keys = key.map((_, at) => `millrace_key${at}`);
  const isIndexed = `(${where ?? '1 = 1'})`;
  const given = nullsCollide ? [] : parts.map((part) => `(${part}) IS NOT NULL`);
  const listed = ['millrace_row', ...keys, ...parts.map((part, at) => `${part} AS ${claimed[at]}`)];
  const claims = `(SELECT ${listed.join(', ')} FROM ${rows} WHERE ${[isIndexed, ...given].join(' AND ')}) claim`;

  const { ifExists } = load.rules;
  const replaces = ifExists === 'update' || ifExists === 'delete' || (ifExists === 'version' && where !== undefined);
  const changing = context.loaded(columns).filter(({ onChange }) => onChange !== 'ignore');
  const occupied = [
    ...parts.map((part, at) =>
      nullsCollide ? `(${part}) IS NOT DISTINCT FROM claim.${claimed[at]}` : `(${part}) = claim.${claimed[at]}`,
    ),
    isIndexed,
    ...(key.length > 0 ? [`CASE WHEN ${context.keysMatch((_, at) => `claim.${keys[at]}`)} THEN 1 ELSE 0 END = 0`] : []),
    ...(replaces
      ? [`NOT ${context.inWork(PENDING, ifExists === 'delete' ? '1 = 1' : context.anyDiffers(changing))}`]
      : []),
  ];
  const taken = `SELECT DISTINCT millrace_row AS row_id FROM ${claims} WHERE EXISTS (SELECT 1 FROM ${target} t WHERE ${occupied.join(' AND ')})`;
  const place = `dense_rank() OVER (PARTITION BY ${claimed.join(', ')} ORDER BY ${keys.join(', ') || 'millrace_row'})`;
  const reason = `another row has the same value in the target's unique index "${name}"`;
  const cause = { kind: 'duplicate_key', reason, column: columns.join(', ') } as const;
  return [
    reject(context, cause, '1 = 1', taken),
    reject(context, cause, 'picked.place > 1', `SELECT millrace_row AS row_id, ${place} AS place FROM ${claims}`),
  ];
}

/**
 * Returns a subquery `proposed` of the rows that are about to be written, with these columns as they will be. Returns
 * undefined if only the target knows one of the values, or if the load writes none of the columns.
 */
function proposedRows(context: LoadContext, columns: string[]): string | undefined {
  const { dialect, load, facts, target, fromWork, key } = context;
  const { ifExists } = load.rules;
  const own = [
    ...context.newRowFlags(),
    ...context.own('current', "'Y'"),
    ...(['inserted', 'updated', 'validFrom'] as const).flatMap((role) => context.own(role)),
  ];
  const values = columns.map((name) => {
    const [loaded] = context.loaded([name]);
    const present = `t.${dialect.identifier(name)}`;
    if (!loaded) {
      const isUnknown = facts.structure.defaulted.includes(name) || load.managedColumns.surrogate?.name === name;
      return own.find((one) => one.target.name === name)?.value ?? (isUnknown ? undefined : present);
    }
    if (!loaded.insert) return undefined;
    const keepsValue = ifExists === 'update' && loaded.onChange === 'ignore';
    return keepsValue ? `CASE WHEN ${context.inTarget()} THEN ${present} ELSE ${loaded.value} END` : loaded.value;
  });
  if (values.includes(undefined) || context.loaded(columns).length === 0) return undefined;
  const listed = [
    `${context.rowId} AS millrace_row`,
    ...key.map(({ value }, at) => `${value} AS millrace_key${at}`),
    ...columns.map((name, at) => `${values[at]} AS ${dialect.identifier(name)}`),
  ];
  const isWritten = ifExists === 'skip' || ifExists === 'delete' ? ` AND NOT ${context.inTarget()}` : '';
  const join = `LEFT JOIN ${target} t ON ${ifExists === 'update' ? context.keysMatch() : '1 = 0'}`;
  return `(SELECT ${listed.join(', ')} ${fromWork} ${join} WHERE ${PENDING}${isWritten}) proposed`;
}
