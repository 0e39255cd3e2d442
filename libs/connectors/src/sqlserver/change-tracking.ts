import { MillraceError, type Position, showTableName, showValue, type TableName } from '#model';
import type { Changes, ChangeTable } from '#kits/database/change-table';
import type { DescribedRelation } from '#kits/database/described-relation';
import type { Session } from '#kits/database/session';
import { objectId } from './catalog.js';
import { sqlServerDialect as dialect } from './dialect.js';

const RELOAD = 'after "millrace state reset", a run reads the whole table and makes the target equal to it';

// This is a type alias, since an interface would not count as JSON. A position set by hand has
// neither field.
type Detail = {
  /** SQL Server starts a new recovery fork when a database is restored to an earlier point. */
  fork?: string;
  hadRows?: boolean;
};

/**
 * A run takes the current version before it reads, and reads each changed key's row as it is then. So a change that
 * commits meanwhile is read again by the next run, which does no harm, and none is missed.
 */
export class ChangeTracking implements ChangeTable {
  constructor(private readonly session: Pick<Session, 'query'>) {}

  async position(source: DescribedRelation): Promise<Position> {
    const table = tableOf(source);
    const { current } = await this.versions(table);
    const fork = await this.recoveryFork();
    const detail: Detail = { ...(fork && { fork }), hadRows: await this.finds(fromTable(table)) };
    return { kind: 'log', watermark: String(current), detail };
  }

  async since(source: DescribedRelation, { watermark, detail }: Position, filter?: string): Promise<Changes> {
    const table = tableOf(source);
    if (watermark === null || !/^\d{1,19}$/.test(watermark)) {
      throw new MillraceError(
        'invalid_config',
        `${showValue(watermark)} is no version of change tracking, which is a number`,
      );
    }
    const { oldest, current } = await this.versions(table);
    if (BigInt(watermark) < oldest || BigInt(watermark) > current) {
      const cause =
        BigInt(watermark) > current ? 'the database was restored' : 'they were cleaned up, or the table was truncated';
      throw new MillraceError(
        'source_changed',
        `${showTableName(table)} has versions ${oldest} to ${current}, so the changes since ${watermark} are unknown, as happens when ${cause}; ${RELOAD}`,
      );
    }
    const { fork, hadRows } = (detail ?? {}) as Detail;
    if (fork !== undefined && fork !== ((await this.recoveryFork()) ?? fork)) {
      throw new MillraceError(
        'source_changed',
        `the database was restored since version ${watermark} of ${showTableName(table)} was read, so that number now means other changes; ${RELOAD}`,
      );
    }
    // A TRUNCATE makes the current version the oldest valid one. If that equals the watermark, the
    // only sign is that all unchanged rows are gone.
    const truncated =
      hadRows && BigInt(watermark) === oldest && !(await this.finds(unchangedRows(source, table, watermark)));
    const changedText = keysWithChangedText(source, table, watermark);
    const readsAll = truncated || (changedText !== undefined && (await this.finds(changedText)));
    const rows = readsAll ? allRows(source, table, filter) : changedRows(source, table, watermark, filter);
    return {
      from: `FROM (${rows}) ${dialect.identifier(table.name)} WHERE 1 = 1`,
      change: 'millrace_change',
      lost: `SELECT 1 WHERE coalesce(${oldestVersion(table)}, ${watermark} + 1) > ${watermark}`,
    };
  }

  private async finds(from: string): Promise<boolean> {
    return (await this.session.query(`SELECT TOP 1 1 ${from}`)).length > 0;
  }

  /** Returns undefined if the server does not show the recovery fork to this user. */
  private async recoveryFork(): Promise<string | undefined> {
    const sql = 'SELECT recovery_fork_guid FROM sys.database_recovery_status WHERE database_id = DB_ID()';
    const [[fork] = []] = await this.session.query(sql).catch((error: unknown) => {
      if (MillraceError.from(error).remedy !== 'stop') throw error;
      return [];
    });
    return fork ?? undefined;
  }

  private async versions(table: TableName): Promise<{ oldest: bigint; current: bigint }> {
    const [[oldest, current] = []] = await this.session.query(
      `SELECT ${oldestVersion(table)}, CHANGE_TRACKING_CURRENT_VERSION()`,
    );
    if (oldest && current) return { oldest: BigInt(oldest), current: BigInt(current) };
    throw new MillraceError(
      'invalid_config',
      `change tracking is off for ${showTableName(table)}, or hidden from this user; enable it for the database and the table, and grant VIEW CHANGE TRACKING`,
    );
  }
}

function tableOf({ table }: DescribedRelation): TableName {
  if (!table) throw new MillraceError('invalid_config', 'change tracking needs a table');
  return table;
}

function oldestVersion(table: TableName): string {
  return `CHANGE_TRACKING_MIN_VALID_VERSION(${objectId(table)})`;
}

/** A key counts as deleted if it has no row now, whatever its last operation was. */
function changedRows(
  { columns, primaryKey }: DescribedRelation,
  table: TableName,
  version: string,
  filter?: string,
): string {
  const values = columns.map((column) => {
    const quoted = dialect.identifier(column.name);
    // The row's own key may differ from the tracked one in letter case.
    return `${primaryKey.includes(column.name) ? `coalesce(r.${quoted}, c.${quoted})` : `r.${quoted}`} AS ${quoted}`;
  });
  const rows = `SELECT *, 1 AS millrace_found ${fromTable(table, filter)}`;
  const change = "CASE WHEN r.millrace_found = 1 THEN 'U' ELSE 'D' END AS millrace_change";
  return `SELECT ${values.join(', ')}, ${change} ${fromChanges(table, version)} LEFT JOIN (${rows}) r ON ${sameKey(primaryKey)}`;
}

/**
 * Finds the keys whose exact text may have changed: the tracked key differs from the row's, or it
 * was deleted and inserted again. SQL Server treats `abc`, `ABC` and `abc ` as one key and tracks
 * only one of them, but a target may see three.
 */
function keysWithChangedText(
  { columns, primaryKey }: DescribedRelation,
  table: TableName,
  version: string,
): string | undefined {
  const differences = columns
    .filter(({ name, type }) => primaryKey.includes(name) && type.kind === 'text')
    .map((column) =>
      ['r', 'c'].map((alias) => dialect.exact(`${alias}.${dialect.identifier(column.name)}`, column)).join(' <> '),
    );
  if (differences.length === 0) return undefined;
  const replaced = `(c.SYS_CHANGE_OPERATION = 'U' AND c.SYS_CHANGE_CREATION_VERSION > ${version})`;
  return `${fromChanges(table, version)} JOIN ${dialect.table(table)} r ON ${sameKey(primaryKey)} WHERE ${[...differences, replaced].join(' OR ')}`;
}

function unchangedRows({ primaryKey }: DescribedRelation, table: TableName, version: string): string {
  return `${fromTable(table)} r WHERE NOT EXISTS (SELECT 1 ${fromChanges(table, version)} WHERE ${sameKey(primaryKey)})`;
}

/**
 * Selects every row, plus a marker row with the change `T`, which makes the target delete all other
 * keys.
 */
function allRows({ columns }: DescribedRelation, table: TableName, filter?: string): string {
  const names = columns.map(({ name }) => name);
  const rows = `SELECT ${dialect.identifiers(names)}, 'U' AS millrace_change ${fromTable(table, filter)}`;
  return `${rows} UNION ALL SELECT ${names.map(() => 'NULL').join(', ')}, 'T'`;
}

function fromTable(table: TableName, filter?: string): string {
  return `FROM ${dialect.table(table)}${filter === undefined ? '' : ` WHERE ${dialect.userSql.enclose(filter)}`}`;
}

function fromChanges(table: TableName, version: string): string {
  return `FROM CHANGETABLE(CHANGES ${dialect.table(table)}, ${version}) AS c`;
}

function sameKey(primaryKey: string[]): string {
  return primaryKey.map((key) => `r.${dialect.identifier(key)} = c.${dialect.identifier(key)}`).join(' AND ');
}
