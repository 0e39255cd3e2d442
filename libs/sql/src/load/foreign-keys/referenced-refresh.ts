import { type LoadKey, type LoadPlan, matchesKeys, MillraceError, showTableName } from '#model';
import type { Dialect } from '../../dialect.js';
import { isEmptied } from '../deletes/absent-rows.js';
import type { LoadContext } from '../load-context.js';
import { unmerged } from '../deletes/removals.js';
import type { Check } from '../statement.js';
import { type ForeignKey, refersToItself, type TargetStructure } from '../target-structure.js';
import { writesByTemplate } from '../work-table.js';

/**
 * Emptying a table that others refer to would fail, or cascade to their rows. This gives the load that has the same
 * result by updating the rows that stay. Its `emptying` is then null, and the caller passes the original one on as
 * `merged`. A load that cannot be merged deletes instead of truncating, and `protectChildren` stops it if that does harm.
 */
export function mergeInsteadOfEmptying(dialect: Dialect, load: LoadPlan, structure: TargetStructure): LoadPlan {
  const { emptying, rules } = load;
  if (!emptying || keysAtRisk(dialect, load, structure).length === 0) return load;
  const key = keyToMergeBy(load, structure);
  // Rows outside the emptied part must keep to the load's own rule.
  const overwrites = ['insert', 'update'].includes(rules.ifExists) || (isWhole(load) && rules.ifExists !== 'version');
  if (!key || !overwrites || rules.ifNotExists !== 'insert' || writesByTemplate(load)) {
    return { ...load, emptying: { ...emptying, by: 'delete' } };
  }
  return {
    ...load,
    key,
    emptying: null,
    rules: { ...rules, ifExists: 'update' },
    transform: load.transform.map((column) => ({ ...column, onChange: column.insert ? 'update' : 'ignore' })),
  };
}

/** Stops a load that would delete a row which has children, though the source may still have that row. */
export function protectChildren(context: LoadContext): Check[] {
  const { dialect, load, facts } = context;
  const { referrers } = facts.structure;
  if (load.emptying) {
    const advice =
      load.rules.ifExists === 'version' || matchesKeys(load.rules) || writesByTemplate(load)
        ? 'run this load without emptying the table, or delete those rows first'
        : 'set "key" to the columns that identify a row, so that the rows which stay are updated in place';
    const keys = keysAtRisk(dialect, load, facts.structure);
    return refuseIfReferenced(context, keys, isEmptied(context, load.emptying), advice);
  }
  if (!facts.merged?.readsPart) return [];
  const advice =
    'this run reads only some rows of the source, so it cannot tell which parents stay; ' +
    'to load all rows again, use "millrace state reset" and then run with --truncate-target';
  return unmerged(context).flatMap(({ where }) => refuseIfReferenced(context, referrers, where, advice));
}

/** Fails if a child refers to a row of the target for which `where` holds. `ofChild` narrows the children, as `t`. */
export function refuseIfReferenced(
  { dialect, load, target }: LoadContext,
  keys: ForeignKey[],
  where: string,
  advice: string,
  ofChild = '1 = 1',
  action = 'delete',
): Check[] {
  return keys.map(({ name, child, columns, parentColumns, hidden }) => {
    const listed = (names: string[]): string =>
      names.map((column, at) => `t.${dialect.identifier(column)} AS millrace_${at}`).join(', ');
    const parents = `SELECT ${listed(parentColumns)} FROM ${target} t WHERE ${where}`;
    const children = `SELECT ${listed(columns)} FROM ${dialect.table(child)} t WHERE ${ofChild}`;
    const on = columns.map((_, at) => `p.millrace_${at} = c.millrace_${at}`).join(' AND ');
    const cause = `the load would ${action} rows of ${showTableName(load.stateKey.table)} that ${showTableName(child)} ${hidden ? 'may refer' : 'refers'} to by foreign key "${name}"`;
    return {
      sql: dialect.anyRowOf(hidden ? parents : `SELECT 1 FROM (${parents}) p JOIN (${children}) c ON ${on}`),
      toError: () => new MillraceError('invalid_config', `${cause}; ${advice}`),
    };
  });
}

/**
 * Returns the foreign keys that emptying the table could violate. References to itself do not count if all its rows can
 * be deleted and inserted in single statements.
 */
function keysAtRisk(dialect: Dialect, load: LoadPlan, { referrers }: TargetStructure): ForeignKey[] {
  if (!isWhole(load)) return referrers;
  const others = referrers.filter((key) => !refersToItself(key));
  return dialect.checksForeignKeysByRow && keyToMergeBy(load, { referrers, uniques: [] }) ? referrers : others;
}

function isWhole({ emptying }: LoadPlan): boolean {
  return emptying?.by !== 'delete' || (emptying.scope === undefined && emptying.span === undefined);
}

/**
 * Chooses the key for the merge: the load's own if it is known to identify a row, and otherwise columns that children
 * refer to or that are unique.
 */
function keyToMergeBy(
  { key, rules, transform }: LoadPlan,
  { referrers, uniques }: Pick<TargetStructure, 'referrers' | 'uniques'>,
): LoadKey | undefined {
  if (matchesKeys(rules)) return key;
  const areLoaded = (columns: string[]): boolean =>
    columns.length > 0 &&
    columns.every((name) => transform.some(({ target, insert }) => insert && target.name === name));
  if (key.unique && areLoaded(key.columns)) return key;
  const whole = uniques.filter(({ where }) => where === undefined).map(({ columns }) => columns);
  // NOT NULL columns are preferred, because many rows can have NULL in a unique column, and would be merged into one.
  const areRequired = (columns: string[]): boolean =>
    transform.every(({ target }) => !columns.includes(target.name) || !target.nullable);
  const candidates = [...referrers.map(({ parentColumns }) => parentColumns), ...whole];
  const columns = [...candidates.filter(areRequired), key.columns, ...candidates].find(areLoaded);
  return columns && { columns, unique: false };
}
