import { createHash, randomBytes } from 'node:crypto';
import { showTableName, type TableName } from '#model';
import { takeStep, type WritingSession } from './session.js';
import type { StateStore } from './state-store.js';

export const OLD_TABLE_PREFIX = '_millrace_o_';

/**
 * Where DDL commits, a table that a run recreates is not dropped, but renamed until the run has ended. Its name then
 * holds the run's id, so that whoever finds it can tell from the ledger whether to drop it or to put it back.
 */
export class OldTable {
  private readonly prefix: string;

  constructor(
    private readonly session: WritingSession,
    private readonly store: StateStore,
    private readonly table: Required<TableName>,
  ) {
    const hash = createHash('sha256').update(showTableName(table)).digest('hex').slice(0, 12);
    this.prefix = `${OLD_TABLE_PREFIX}${hash}_`;
  }

  setAside(runId: string): Promise<void> {
    return this.rename(this.table.name, this.prefix + runId.replaceAll('-', ''));
  }

  async exists(): Promise<boolean> {
    return this.session.dialect.renameTable !== undefined && (await this.names()).length > 0;
  }

  /**
   * Drops the old table if its run committed, and restores it otherwise. Other runs are fenced first, but `ownRunId`
   * may still try again.
   */
  async dropOrRestore(ownRunId?: string): Promise<void> {
    const { session, store, table } = this;
    if (!(await this.exists())) return;
    const resolve = async (): Promise<void> => {
      for (const name of await this.names()) {
        const runId = name.slice(this.prefix.length).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
        // After this the run cannot commit, so the ledger's answer is final.
        if (runId !== ownRunId) await session.execute(store.sql.closeWorkOfRun(runId));
        if (await store.result(runId, table)) await this.drop(name);
        else await this.restore(name);
      }
    };
    await (session.exclusively?.(table, resolve) ?? resolve());
  }

  /**
   * Renames the old table back. The new table is dropped last, because without a lock another process may have restored
   * the old one meanwhile.
   */
  private async restore(name: string): Promise<void> {
    const { name: realName, schema } = this.table;
    const unused = name.replace(OLD_TABLE_PREFIX, '_millrace_x_');
    const isTaken = (await this.session.catalog.tables(schema)).includes(realName);
    if (isTaken) await this.rename(realName, unused);
    await this.rename(name, realName).catch(async (error: unknown) => {
      if (isTaken) await this.rename(unused, realName);
      throw error;
    });
    await this.drop(unused);
  }

  /** Drops the table if possible. One that is still being read does no harm, and is left for a later run. */
  private async drop(name: string): Promise<void> {
    const { dialect } = this.session;
    await this.session.execute(dialect.dropTable(dialect.table({ ...this.table, name }))).catch(() => undefined);
  }

  private async rename(name: string, to: string): Promise<void> {
    const statement = this.session.dialect.renameTable?.({ ...this.table, name }, to);
    if (statement !== undefined) await this.session.execute(statement);
  }

  private async names(): Promise<string[]> {
    const tables = await this.session.catalog.tables(this.table.schema, [this.prefix]);
    return tables.filter((name) => name.startsWith(this.prefix));
  }
}

/** Probes whether a table that is created in a transaction disappears when that is rolled back. */
export async function rollsBackDdl(session: WritingSession, schema: string): Promise<boolean> {
  const { dialect } = session;
  const probe = { schema, name: `_millrace_p_${randomBytes(8).toString('hex')}` };
  await takeStep(session, 'BEGIN');
  // Some databases refuse DDL in a transaction.
  const wasMade = await session.execute(`CREATE TABLE ${dialect.table(probe)} (n INTEGER)`).then(
    () => true,
    () => false,
  );
  await takeStep(session, 'ROLLBACK');
  if (!(await session.catalog.tableColumns(probe))) return wasMade;
  await session.execute(dialect.dropTable(dialect.table(probe)));
  return false;
}
