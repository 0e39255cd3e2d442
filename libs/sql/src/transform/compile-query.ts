import { type Column, itemAt, type Query, referencesIn, type Rows } from '#model';
import { Bookkeeping } from '../bookkeeping.js';
import type { Dialect } from '../dialect.js';
import { wasDelivered } from '../load/repeats/row-hashes.js';
import { numberedName } from '../load/work-table.js';
import { Relation } from '../read/relation.js';
import { fillTemplate } from './fill-template.js';
import { JoinedRows } from './joined-rows.js';

/** The name of the column that `changedKeys` adds. */
export const CHANGE_COLUMN = '_millrace_change';

const ROWS_IN_A_UNION = 100;

/** Compiles a transformation to SQL. To `describe` it, empty queries replace the tables that may not exist yet. */
export function compileQuery(dialect: Dialect, query: Query, purpose: 'run' | 'describe' = 'run'): string {
  return new QueryCompiler(dialect, purpose === 'describe').compile(query);
}

class QueryCompiler {
  constructor(
    private readonly dialect: Dialect,
    private readonly usesEmptyTables: boolean,
  ) {}

  compile(query: Query): string {
    const { columns, touchedBy, changedKeys, template } = query;
    const select = this.select(query);
    if (touchedBy) return this.touchedGroups(select, query, touchedBy);
    if (changedKeys) return this.changes(select, query, changedKeys);
    return template ? fillTemplate(this.dialect, 'step', template, { workTable: `(${select})`, columns }) : select;
  }

  private select(query: Query): string {
    const { columns, where } = query;
    const rows = new JoinedRows(this.dialect, query, (of) => this.tableOf(of));
    const isGrouped = columns.some(({ aggregate }) => aggregate);
    const values = columns.map(
      ({ expression, name, aggregate }) =>
        `${rows.sql(expression, isGrouped && !aggregate)} AS ${this.dialect.identifier(name)}`,
    );
    const from = rows.where(where.map(({ expression }) => rows.sql(expression)));
    return `SELECT ${values.join(', ') || '1 AS one'} ${from}${groupingOf(query, rows)}`;
  }

  private touchedGroups(select: string, query: Query, { entries, groups }: NonNullable<Query['touchedBy']>): string {
    const { dialect } = this;
    const fresh = this.select({ ...query, entries, columns: query.columns.filter(({ aggregate }) => !aggregate) });
    const same = groups.map((group) => {
      const key = (alias: string): string => dialect.asKey(`${alias}.${dialect.identifier(group.name)}`, group);
      return dialect.nullSafeEquals(key('totals'), key('touched'), group);
    });
    return `SELECT totals.* FROM (${select}) totals WHERE EXISTS (SELECT 1 FROM (${fresh}) touched WHERE ${same.join(' AND ') || '1 = 1'})`;
  }

  /**
   * Selects the changed keys with their current rows. A key with no row in the join, because it was deleted or lost its
   * partner, becomes a delete.
   */
  private changes(
    select: string,
    { columns }: Query,
    { rows, key, change }: NonNullable<Query['changedKeys']>,
  ): string {
    const named = (name: string): string => this.dialect.identifier(name);
    const keys = key.map(({ inFeed }, index) => `${named(inFeed)} AS k${index}`);
    const touched = `SELECT DISTINCT ${keys.join(', ')}, CASE WHEN ${named(change)} = 'T' THEN 1 ELSE 0 END AS emptied FROM ${this.tableOf(rows)} feed`;
    const values = columns.map(({ name }) => {
      const index = key.findIndex(({ column }) => column === name);
      return `${index < 0 ? `found.${named(name)}` : `touched.k${index}`} AS ${named(name)}`;
    });
    const on = key.map(({ column }, index) => `found.${named(column)} = touched.k${index}`);
    const kind = `CASE WHEN touched.emptied = 1 THEN 'T' WHEN found.${named(itemAt(key, 0).column)} IS NULL THEN 'D' ELSE 'U' END`;
    return `SELECT ${values.join(', ')}, ${kind} AS ${named(CHANGE_COLUMN)} FROM (${touched}) touched LEFT JOIN (${select}) found ON ${on.join(' AND ')}`;
  }

  /** Returns the rows as a FROM item, without an alias. */
  private tableOf(rows: Rows): string {
    const { dialect } = this;
    switch (rows.kind) {
      case 'stored': {
        const { origin, filter, alias, expected } = rows;
        const standIn = this.usesEmptyTables && expected && this.noRows(expected);
        const named =
          'table' in origin ? { table: standIn || dialect.rowsOf(origin.table, origin.ownRowsOnly) } : origin;
        if ('table' in named && filter === undefined) return named.table;
        return `(SELECT * ${new Relation(dialect.userSql, named, { filter, alias: alias ?? (standIn ? 'source' : undefined) }).from()})`;
      }
      case 'step':
        return dialect.userSql.enclose(this.compile(rows.query));
      case 'read': {
        const { expressions, from } = rows.context as { expressions: string[]; from: string };
        return `(SELECT ${this.list(expressions, rows.names)} ${from})`;
      }
      case 'landed':
        return this.landed(rows);
      case 'none':
        return this.noRows(rows.columns);
    }
  }

  private landed({ schema, input, names, unseenBy, latestOf, sample }: Extract<Rows, { kind: 'landed' }>): string {
    const { dialect } = this;
    const named = input.columns.map((column, index) => ({ ...column, name: itemAt(names, index) }));
    if (this.usesEmptyTables) return this.noRows(named);
    if (sample) return this.literalRows(named, sample);
    const bookkeeping = new Bookkeeping(dialect, schema);
    const values = input.columns.map((column, index) => `w.${dialect.identifier(numberedName(column, index))}`);
    const [select, table] = [`SELECT ${this.list(values, names)}`, bookkeeping.table(input.workTable)];
    const cursor = values[input.columns.findIndex(({ role }) => role === 'cursor')];
    if (latestOf && cursor) {
      const key = latestOf
        .map((name) => names.indexOf(name))
        .map((at) => dialect.asKey(itemAt(values, at), itemAt(input.columns, at)));
      return `(${select} FROM (SELECT w.*, ${dialect.rowNumber(key.join(', '), `${cursor} DESC`)} AS nth FROM ${table} w) w WHERE w.nth = 1)`;
    }
    const hashOf = (hashRole: string): string | undefined => {
      const at = input.columns.findIndex(({ role }) => role === hashRole);
      return at < 0 ? undefined : dialect.comparable(itemAt(values, at), itemAt(input.columns, at));
    };
    const [repeat, identity, tie, unrecorded] = ['repeat', 'identity', 'tie', 'unrecorded'].map(hashOf);
    if (!unseenBy) return `(${select} FROM ${table} w)`;
    // A total does not show which rows it contains, so a row that may already be in it is not added again.
    const isNew = [unrecorded === undefined ? '1 = 1' : `${unrecorded} IS NULL`];
    if (repeat === undefined) return `(${select} FROM ${table} w WHERE ${isNew.join(' AND ')})`;
    const counts = [`${repeat} AS hash_value`, `${dialect.rowNumber(repeat)} AS nth`];
    isNew.push(`NOT ${wasDelivered(bookkeeping, unseenBy, 'w.hash_value', 'w.nth')}`);
    if (identity !== undefined) {
      counts.push(`${identity} AS identity_hash`, `count(*) OVER (PARTITION BY ${identity}) AS copies`);
      isNew.push(`NOT ${wasDelivered(bookkeeping, unseenBy, 'w.identity_hash', 'w.copies')}`);
    }
    if (tie !== undefined) {
      counts.push(`${tie} AS tie_hash`, `count(*) OVER (PARTITION BY ${tie}) AS ties`);
      isNew.push(`NOT ${wasDelivered(bookkeeping, unseenBy, 'w.tie_hash', '-w.ties', '=')}`);
    }
    return `(${select} FROM (SELECT w.*, ${counts.join(', ')} FROM ${table} w) w WHERE ${isNew.join(' AND ')})`;
  }

  /** Writes rows as constants. The unions are nested, since databases limit the length of a chain of them. */
  private literalRows(columns: Column[], rows: (string | null)[][]): string {
    const { dialect } = this;
    const selects = rows.slice(0, ROWS_IN_A_UNION).map((row) => {
      const values = row.map((text, at) => (text === null ? 'NULL' : dialect.valueLiteral(text, itemAt(columns, at))));
      return `SELECT ${values.join(', ')} FROM ${dialect.oneRow}`;
    });
    if (rows.length > ROWS_IN_A_UNION)
      selects.push(`SELECT * FROM ${this.literalRows(columns, rows.slice(ROWS_IN_A_UNION))} further`);
    // The empty first part gives the columns their names and types.
    return `(${[`SELECT * FROM ${this.noRows(columns)} typed`, ...selects].join(' UNION ALL ')})`;
  }

  private noRows(columns: Column[]): string {
    const { dialect } = this;
    const values = columns.map((column) => dialect.cast('NULL', column));
    const names = columns.map(({ name }) => name);
    return `(${dialect.noRows?.(columns) ?? `SELECT ${this.list(values, names)} FROM ${dialect.oneRow} WHERE 1 = 0`})`;
  }

  private list(values: string[], names: string[]): string {
    return values.map((value, index) => `${value} AS ${this.dialect.identifier(itemAt(names, index))}`).join(', ');
  }
}

function groupingOf({ columns, entries }: Query, rows: JoinedRows): string {
  if (!columns.some(({ aggregate }) => aggregate)) return '';
  // Constants are left out of GROUP BY: they form no group, and a number there would mean a column's position.
  const groups = columns.filter(({ aggregate, expression }) => !aggregate && referencesIn(expression).length > 0);
  if (groups.length > 0) return ` GROUP BY ${groups.map(({ expression }) => rows.sql(expression, true)).join(', ')}`;
  // A total over only the new rows must return no row when there are none.
  return entries.some((entry) => entry.rows.kind === 'landed' && entry.rows.unseenBy) ? ' HAVING count(*) > 0' : '';
}
