import { FIRST_KEY_CHANGE } from '#model';
import { type LoadContext, type LoadedValue, PENDING } from '../load-context.js';
import { mirrorsDeletes, removals } from '../deletes/removals.js';
import { type Change, type LoadStatement, asChanges } from '../statement.js';
import { type ForeignKey, refersToItself } from '../target-structure.js';
import { updatedColumns } from '../writes/update-columns.js';

// A changed key arrives as a removed row and a new row, and deleting the first would cascade to its children. So the
// new row is paired with the removed one, by storing a hash of the old key in its `note_column`.

const IS_PAIRED = `${PENDING} AND w.note_column IS NOT NULL`;
const HASH_CHARACTERS = 32;

export function watchesKeyChanges(context: LoadContext): boolean {
  const { load, facts } = context;
  return (
    load.rules.ifExists === 'update' &&
    !load.templates?.load &&
    keysToMove(context).some(
      (key) => key.actsOnDelete || key.cascadesUpdates || facts.children?.has(key) || !refersToKey(context, key),
    ) &&
    removals(context).length > 0
  );
}

/**
 * Returns the foreign keys whose children must be moved to a changed key. A child table whose own load mirrors its
 * source is left out.
 */
function keysToMove(context: LoadContext): ForeignKey[] {
  const { structure, children } = context.facts;
  return structure.referrers.filter((key) => !(children?.get(key)?.every(mirrorsDeletes) && refersToKey(context, key)));
}

export function refersToKey({ load }: LoadContext, { parentColumns }: ForeignKey): boolean {
  return parentColumns.every((name) => load.key.columns.includes(name));
}

/** Finds the changed keys, and updates them in place if the foreign keys cascade that update. */
export function applyKeyChanges(context: LoadContext): LoadStatement[] {
  if (!watchesKeyChanges(context)) return [];
  const { target, work, fromWork } = context;
  const hasLog =
    work.columnFor('change') !== undefined && work.columnFor('cursor') !== undefined && !context.load.places;
  const pairings = removals(context).map(({ where, named, onlyIf, explain }): LoadStatement => {
    const isLogged = named === true && hasLog;
    const numbered = `SELECT 1 ${fromWork} WHERE ${work.columnFor('cursor')?.sql} >= ${FIRST_KEY_CHANGE}`;
    const byLog = isLogged ? [withHashJoins(context, numbered, [pairByLog(context, where)])] : [];
    const pairs = pairByValues(context, where, isLogged);
    const byValues =
      pairs.length > 0 ? [withHashJoins(context, `SELECT 1 FROM ${target} t WHERE ${where}`, pairs)] : [];
    return { when: onlyIf, statements: [...byLog, ...byValues], explain };
  });
  return [...pairings, ifKeysChanged(context, updateInPlace(context))];
}

/** Runs the statements only if a row of the target still has a key that has changed. */
export function ifKeysChanged(context: LoadContext, statements: LoadStatement[]): LoadStatement {
  return withHashJoins(context, `SELECT 1 ${context.fromWork} WHERE ${IS_PAIRED}`, statements);
}

export function unlessKeysChanged({ dialect, fromWork }: LoadContext, statements: LoadStatement[]): LoadStatement {
  return {
    when: `SELECT 1 FROM ${dialect.oneRow} WHERE NOT EXISTS (SELECT 1 ${fromWork} WHERE ${IS_PAIRED})`,
    statements,
  };
}

/** Returns a condition on a row of the target: it still has the old value of a changed key. */
export function keepsOldKey(context: LoadContext): string {
  // DISTINCT makes MySQL store and index the list, instead of reading the work table for each row.
  const paired = `SELECT DISTINCT ${storedOldKeyHash(context)} AS noted ${context.fromWork} WHERE ${IS_PAIRED}`;
  return `EXISTS (SELECT 1 FROM (${paired}) paired WHERE paired.noted = ${keyHash(context)})`;
}

/** Returns a condition on a row of the target: its key has changed, and so has one of these columns. */
export function movesToOtherValues(context: LoadContext, columns: LoadedValue[]): string {
  if (columns.length === 0) return '1 = 0';
  const paired = `SELECT DISTINCT ${storedOldKeyHash(context)} AS noted, ${hashOf(context, columns, 'value')} AS new_values ${context.fromWork} WHERE ${IS_PAIRED}`;
  return `EXISTS (SELECT 1 FROM (${paired}) paired WHERE paired.noted = ${keyHash(context)} AND paired.new_values <> ${hashOf(context, columns, 'present')})`;
}

/** Runs statements that join on hash values, with nested loops switched off, if the query returns a row. */
function withHashJoins({ dialect }: LoadContext, query: string, statements: LoadStatement[]): LoadStatement {
  const { before = [], after = [] } = dialect.withoutNestedLoops ?? {};
  return {
    when: dialect.anyRowOf(query),
    statements: [...asChanges([before].flat()), ...statements, ...asChanges([after].flat())],
  };
}

/** Points the children of the old rows at the rows with the new keys, which must have been written already. */
export function moveChildren(context: LoadContext): Change[] {
  const { dialect, target, fromWork } = context;
  return keysToMove(context).map(({ name, child, columns, parentColumns }) => {
    const referenced = (prefix: string): string =>
      parentColumns.map((column, at) => `t.${dialect.identifier(column)} AS ${prefix}${at}`).join(', ');
    const olds = `SELECT ${keyHash(context)} AS old_key, ${referenced('old')} FROM ${target} t WHERE ${keepsOldKey(context)}`;
    const news = `SELECT ${storedOldKeyHash(context)} AS noted, ${referenced('new')} ${fromWork} JOIN ${target} t ON ${context.keysMatch()} WHERE ${IS_PAIRED}`;
    const join = {
      from: `(SELECT DISTINCT * FROM (${olds}) olds JOIN (${news}) news ON old_key = noted) moved`,
      on: columns.map((column, at) => `c.${dialect.identifier(column)} = moved.old${at}`).join(' AND '),
    };
    const set = columns.map((column, at): [string, string] => [dialect.identifier(column), `moved.new${at}`]);
    return {
      sql: dialect.update({ table: dialect.table(child), alias: 'c', set, join, where: '1 = 1' }),
      explain: (error) => error.at(`following a changed key through foreign key "${name}"`),
    };
  });
}

/** Pairs old and new keys by the number that the log gives each key change, as `FIRST_KEY_CHANGE` describes. */
function pairByLog(context: LoadContext, goes: string): Change {
  const { work, target, fromWork } = context;
  const number = work.columnFor('cursor')?.sql;
  const gone = `SELECT ${context.key.map(({ present }, at) => `${present} AS k${at}`).join(', ')}, ${keyHash(context)} AS old_key FROM ${target} t WHERE ${goes}`;
  const sameKey = context.key.map(({ value, target }, at) => context.dialect.sameKey(`gone.k${at}`, value, target));
  const olds = `SELECT old_key, -${number} AS likeness FROM (${gone}) gone JOIN ${work.name} w ON ${sameKey.join(' AND ')} WHERE ${number} <= ${-FIRST_KEY_CHANGE}`;
  const news = `SELECT ${context.rowId} AS row_id, ${number} AS likeness ${fromWork} WHERE ${PENDING} AND ${number} >= ${FIRST_KEY_CHANGE}`;
  return pair(context, olds, news);
}

/**
 * Pairs a removed row with a new one if they have the same value in the columns that children refer to. Without a log,
 * it also pairs them if all their non-key values are equal and no other row has those. A unique value alone proves
 * nothing: a new account may take the address of a deleted one, and must not get its orders.
 */
function pairByValues(context: LoadContext, goes: string, isLogged: boolean): Change[] {
  const { dialect, facts, target, fromWork, work } = context;
  const { referrers, uniques } = facts.structure;
  const referenced = referrers
    .filter((key) => !refersToKey(context, key))
    .flatMap(({ parentColumns: names }) =>
      context.loaded(names).length === names.length ? [context.loaded(names)] : [],
    );
  const others = updatedColumns(context).filter((column) => !context.key.includes(column));
  const othersIdentify =
    !isLogged && others.some(({ target: { name } }) => uniques.every(({ columns }) => !columns.includes(name)));
  const change = work.columnFor('change')?.sql;
  const comes = [PENDING, 'w.note_column IS NULL', ...(change ? [`${change} = 'U'`] : []), `NOT ${context.inTarget()}`];
  return [...referenced, ...(othersIdentify ? [others] : [])].map((columns) => {
    const likeness = (side: 'value' | 'present'): string => `${hashOf(context, columns, side)} AS likeness`;
    // NULLs identify nothing.
    const identifying = columns.map(({ value }) => `${value} IS NOT NULL`).join(columns === others ? ' OR ' : ' AND ');
    const olds = `SELECT ${keyHash(context)} AS old_key, ${likeness('present')} FROM ${target} t WHERE ${goes} AND NOT ${keepsOldKey(context)}`;
    const news = `SELECT ${context.rowId} AS row_id, ${likeness('value')} ${fromWork} WHERE ${comes.join(' AND ')} AND (${identifying})`;
    const shared = `SELECT NULL, likeness FROM (SELECT ${likeness('present')} FROM ${target} t) every_row GROUP BY likeness HAVING count(*) > 1`;
    return {
      ...pair(context, columns === others ? `${olds} UNION ALL ${shared}` : olds, news),
      onlyIf: dialect.anyRowOf(news),
    };
  });
}

/** Pairs the rows of the two queries whose `likeness` is equal, and is shared with no other row. */
function pair(context: LoadContext, olds: string, news: string): Change {
  const counted = (column: string, query: string): string =>
    `(SELECT ${column}, likeness, count(*) OVER (PARTITION BY likeness) AS copies FROM (${query}) listed)`;
  const pairs = `SELECT DISTINCT n.row_id, o.old_key FROM ${counted('old_key', olds)} o JOIN ${counted('row_id', news)} n ON o.likeness = n.likeness WHERE o.copies = 1 AND n.copies = 1`;
  return { sql: context.updateWork({ note_column: 'picked.old_key' }, PENDING, pairs) };
}

/**
 * Changes the key in place, so that the row keeps its columns that are not loaded. The load's later update sets its
 * other values.
 */
function updateInPlace(context: LoadContext): LoadStatement[] {
  const { dialect, facts, key, target, work } = context;
  const { referrers, restrictedColumns } = facts.structure;
  const inKey = (name: string): boolean => key.some((column) => column.target.name === name);
  const blocked =
    restrictedColumns.some(({ name }) => inKey(name)) ||
    referrers.some(
      (referrer) =>
        referrer.parentColumns.some(inKey) &&
        (!referrer.cascadesUpdates ||
          // A cascade would change rows that their own load has already classified.
          facts.children?.has(referrer) ||
          // MySQL does not cascade an update within one table.
          (dialect.checksForeignKeysByRow && refersToItself(referrer))),
    );
  if (blocked) return [];
  const isFree = `${IS_PAIRED} AND NOT ${context.inTarget()}`;
  const newKeys = key.map(({ value }, at) => `${value} AS new${at}`).join(', ');
  const news = `SELECT ${storedOldKeyHash(context)} AS noted, ${newKeys} FROM ${work.name} w WHERE ${isFree}`;
  const olds = `SELECT ${keyHash(context)} AS old_key, ${key.map(({ present }, at) => `${present} AS k${at}`).join(', ')} FROM ${target} t WHERE ${keepsOldKey(context)}`;
  const from = `(SELECT DISTINCT * FROM (${olds}) olds JOIN (${news}) news ON old_key = noted) moved`;
  const assignments = [
    ...key.map((column, at) => ({ target: column.target, value: `moved.new${at}` })),
    ...context.own('changeType', "'U'"),
  ];
  const others = updatedColumns(context).filter((column) => !key.includes(column));
  // The load's later update counts the rows in which more than the key changes.
  const isMoved = `w.note_reason IS NOT NULL AND ${IS_PAIRED}`;
  return [
    { sql: context.updateWork({ note_reason: "'moved'" }, isFree) },
    { sql: context.updateTarget(assignments, '1 = 1', { from, on: context.keysMatch((_, at) => `moved.k${at}`) }) },
    {
      sql: `SELECT count(*) ${context.fromWork} WHERE ${isMoved} AND NOT ${context.inTarget(context.anyDiffers(others))}`,
      tallies: 'updated',
    },
    { sql: context.updateWork({ note_column: 'NULL', note_reason: 'NULL' }, isMoved) },
  ];
}

function keyHash(context: LoadContext): string {
  return hashOf(context, context.key, 'present');
}

function hashOf({ dialect }: LoadContext, columns: LoadedValue[], side: 'value' | 'present'): string {
  return dialect.hash(columns.map((column) => dialect.hashedText(column[side], column.target)));
}

/**
 * Returns the stored hash of the old key. It is cut to a fixed length, because not every database can join on unbounded
 * text.
 */
function storedOldKeyHash({ dialect }: LoadContext): string {
  return dialect.firstCharacters('w.note_column', HASH_CHARACTERS);
}
