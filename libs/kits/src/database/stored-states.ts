import {
  contentOf,
  EMPTY_STATE,
  findByName,
  hasHistory,
  hasMovedState,
  type LoadPlan,
  MillraceError,
  parseTableName,
  type StateContent,
  type StateKey,
  type TableName,
  type TableState,
} from '#model';
import { alreadyHasState, changedDuringRename } from '../state/state-errors.js';
import { superseded } from '../state/superseded.js';
import { inTransaction, queryTexts, type Session } from './session.js';
import { resolveTargetTable } from './table-names.js';
import { StateStore } from './state-store.js';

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
  const store = new StateStore(session, schema);
  if (!(await store.exists())) return [];
  const select = `SELECT DISTINCT target_table FROM ${store.sql.table('_millrace_state')}`;
  const names = await queryTexts(session, select).catch((error: unknown) => {
    // The schema may be loaded by another login, whose state this one may not read.
    if (isWorkSchema || MillraceError.from(error).code !== 'permission_denied') throw error;
    return [];
  });
  const found: TableState[] = [];
  for (const name of names.toSorted()) {
    const isBeside = name.startsWith(`${schema}.`);
    // Without a work schema, only the state that lies beside its table is this connection's.
    if (!isBeside && !isWorkSchema) continue;
    const table = isBeside ? { schema, name: name.slice(schema.length + 1) } : parseTableName(name);
    found.push(...(await store.states(table)).map((state) => ({ table, state })));
  }
  return found;
}

/**
 * Moves a state to a new mapping name. The old name keeps an empty state with a higher version, so that no run planned
 * under it can commit.
 */
export async function moveState(
  session: Session,
  store: StateStore,
  { table, state }: TableState,
  to: string,
  content: StateContent,
  rejects: TableName,
): Promise<void> {
  const { sql } = store;
  const [oldKey, newKey] = [
    { table, mapping: state.mapping },
    { table, mapping: to },
  ];
  const seen = sql.table('_millrace_seen');
  const { catalog, dialect } = session;
  const rejectsTable = await resolveTargetTable(catalog, rejects);
  const columns = (await catalog.tableColumns(rejectsTable)) ?? [];
  const hasRejects = ['mapping', 'row_values'].every((name) => findByName(name, columns));
  await store.open(newKey);
  await inTransaction(session, async () => {
    await session.execute(sql.lockTable(table));
    const states = await store.states(table);
    if (states.some((other) => other.mapping === to && hasHistory(other))) throw alreadyHasState(newKey);
    if (states.find(({ mapping }) => mapping === state.mapping)?.version !== state.version) {
      throw changedDuringRename(oldKey);
    }
    await session.execute(sql.writeState(newKey, content));
    await session.execute(sql.writeState(oldKey, EMPTY_STATE));
    await session.execute(`DELETE FROM ${seen} WHERE ${sql.keyIs(newKey)}`);
    await session.execute(`UPDATE ${seen} SET mapping = ${dialect.literal(to)} WHERE ${sql.keyIs(oldKey)}`);
    // Rejected rows move too, because a mask that is added later checks the mapping's rejected rows for raw values.
    if (hasRejects) {
      await session.execute(
        `UPDATE ${dialect.table(rejectsTable)} SET mapping = ${dialect.literal(to)} WHERE mapping = ${dialect.literal(state.mapping)}`,
      );
    }
  });
}

/**
 * Advances the state of a load with no rows, by the same compare-and-swap as a commit. It writes no ledger row, so a
 * repeat recognizes its own work by the state itself.
 */
export async function moveIdleState(session: Session, store: StateStore, load: LoadPlan): Promise<void> {
  const { stateKey, nextState, expectedVersion } = load;
  if ((await session.execute(store.sql.writeState(stateKey, nextState, expectedVersion))) > 0) return;
  if (!hasMovedState(load, await store.states(stateKey.table))) throw superseded(load).of(stateKey.mapping);
}

/** Holds the table's lock while it reads and writes the state, so that it succeeds however often others commit. */
export function requestReload(session: Session, store: StateStore, key: StateKey, reason: string): Promise<void> {
  return inTransaction(session, async () => {
    await session.execute(store.sql.lockTable(key.table));
    for (;;) {
      const state = (await store.states(key.table)).find(({ mapping }) => mapping === key.mapping);
      if (!state?.position) return;
      // A load with no rows moves the state without the lock.
      const content = { ...contentOf(state), reload: state.reload ?? reason };
      if ((await session.execute(store.sql.writeState(key, content, state.version))) > 0) return;
    }
  });
}
