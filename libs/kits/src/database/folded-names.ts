import { MillraceError, showTableName, type TableName } from '#model';
import { inTransaction, queryTexts, type Session } from './session.js';
import type { StateStore } from './state-store.js';

/**
 * Moves state that is stored under another letter case to the table's real name, on a server that folds table names to
 * lower case. State that is already under the real name is newer, and wins.
 */
export async function adoptOtherLetterCases(session: Session, { sql }: StateStore, table: TableName): Promise<void> {
  const { dialect } = session;
  if (!dialect.foldsTableNames) return;
  const name = dialect.literal(showTableName(table));
  const [state, seen] = [sql.table('_millrace_state'), sql.table('_millrace_seen')];
  const hasOtherCase = `lower(target_table) = lower(${name}) AND target_table <> ${name}`;
  const inOtherCase = await session.query(`SELECT target_table, mapping FROM ${state} WHERE ${hasOtherCase}`);
  if (inOtherCase.length === 0) return;
  const adopt = async (): Promise<void> => {
    for (const [storedName = null, mapping = null] of inOtherCase) {
      const under = (table: string): string => `target_table = ${table} AND mapping = ${dialect.literal(mapping)}`;
      const old = under(dialect.literal(storedName));
      await session.execute(`DELETE FROM ${state} WHERE ${under(name)} AND version = 0`);
      const hasNewer = (await queryTexts(session, `SELECT 1 FROM ${state} WHERE ${under(name)}`)).length > 0;
      for (const bookkeepingTable of [state, seen]) {
        await session.execute(
          hasNewer
            ? `DELETE FROM ${bookkeepingTable} WHERE ${old}`
            : `UPDATE ${bookkeepingTable} SET target_table = ${name} WHERE ${old}`,
        );
      }
      for (const bookkeepingTable of ['_millrace_ledger', '_millrace_work']) {
        await session.execute(`UPDATE ${sql.table(bookkeepingTable)} SET target_table = ${name} WHERE ${old}`);
      }
    }
  };
  await inTransaction(session, adopt).catch((error: unknown) => {
    throw MillraceError.from(error).at(`moving the state of ${showTableName(table)} to its lower-case name`);
  });
}
