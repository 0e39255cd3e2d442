import { EMPTY_STATE, hasHistory, MillraceError, parseTableName, type StateContent, type TableState } from '#model';
import { alreadyHasState, changedDuringRename } from '../state-errors.js';
import { inTransaction, queryTexts, type Session } from './session.js';
import { TargetBooks } from './target-books.js';

/** The states in `workSchema`, or else in the connection's own schemas and the `named` ones. */
export async function listStates(session: Session, named: string[], workSchema?: string): Promise<TableState[]> {
  const { catalog } = session;
  const [all, own] = [await catalog.schemas(), await catalog.ownSchemas?.()];
  const isNamed = (schema: string): boolean => named.some((name) => name.toLowerCase() === schema.toLowerCase());
  const schemas =
    workSchema === undefined ? all.filter((schema) => !own || own.includes(schema) || isNamed(schema)) : [workSchema];
  const found: TableState[] = [];
  for (const schema of schemas) found.push(...(await statesIn(session, schema, workSchema !== undefined)));
  return found;
}

async function statesIn(session: Session, schema: string, isWorkSchema: boolean): Promise<TableState[]> {
  const books = new TargetBooks(session, schema);
  if (!(await books.exist())) return [];
  const select = `SELECT DISTINCT target_table FROM ${books.sql.table('_millrace_state')}`;
  const names = await queryTexts(session, select).catch((error: unknown) => {
    // Another login may load this schema.
    if (isWorkSchema || MillraceError.from(error).code !== 'permission_denied') throw error;
    return [];
  });
  const found: TableState[] = [];
  for (const name of names.toSorted()) {
    const isBeside = name.startsWith(`${schema}.`);
    // Without a work schema, only the state that lies beside its table is this connection's.
    if (!isBeside && !isWorkSchema) continue;
    const table = isBeside ? { schema, name: name.slice(schema.length + 1) } : parseTableName(name);
    found.push(...(await books.states(table)).map((state) => ({ table, state })));
  }
  return found;
}

/** The old name keeps an empty state with a higher version, so that no run planned under it can commit. */
export async function moveState(
  session: Session,
  books: TargetBooks,
  { table, state }: TableState,
  to: string,
  content: StateContent,
): Promise<void> {
  const { sql } = books;
  const [oldKey, newKey] = [
    { table, mapping: state.mapping },
    { table, mapping: to },
  ];
  const seen = sql.table('_millrace_seen');
  await books.open(newKey);
  await inTransaction(session, async () => {
    await session.execute(sql.lockTable(table));
    const states = await books.states(table);
    if (states.some((other) => other.mapping === to && hasHistory(other))) throw alreadyHasState(newKey);
    if (states.find(({ mapping }) => mapping === state.mapping)?.version !== state.version) {
      throw changedDuringRename(oldKey);
    }
    await session.execute(sql.writeState(newKey, content));
    await session.execute(sql.writeState(oldKey, EMPTY_STATE));
    await session.execute(`DELETE FROM ${seen} WHERE ${sql.keyIs(newKey)}`);
    await session.execute(`UPDATE ${seen} SET mapping = ${session.dialect.literal(to)} WHERE ${sql.keyIs(oldKey)}`);
  });
}
