import { type LoadPlan, MillraceError, showTableName, type TableChange, type TableName } from '#model';
import {
  compileDdl,
  type LoadStatement,
  lockBriefly,
  refersToItself,
  tableId,
  type TargetStructure,
  asChanges,
  writesByTemplate,
} from '#sql';
import { OLD_TABLE_PREFIX } from './old-table.js';
import { runStatements } from './run-statements.js';
import type { WritingSession } from './session.js';
import { qualified } from './table-names.js';
import { NO_DEPENDENTS } from './target-features.js';

/** Creates or alters a load's target table, and keeps the objects that depend on it. */
export class TableDefinition {
  /** What is left to do once a new table is full and has its key. */
  readonly afterCreate: LoadStatement[] = [];
  private readonly table: Required<TableName>;

  constructor(
    private readonly session: WritingSession,
    private readonly load: LoadPlan,
  ) {
    this.table = qualified(load.stateKey.table);
  }

  async change(change: TableChange): Promise<void> {
    const { session, load } = this;
    await this.dropDependentViews(change);
    await runStatements(session, compileDdl(session.dialect, load, change));
    // Views are normally restored last, since one may need the new table's primary key. They are restored now if the
    // table was only altered, or if `preSql` may need them.
    if (change.kind === 'alter' || load.preSql.length > 0) await runStatements(session, this.afterCreate.splice(0));
  }

  /** Drops the views that would block the change, and adds the statements that restore them to `afterCreate`. */
  async dropDependentViews(change: TableChange): Promise<void> {
    const widened = change.kind === 'alter' ? change.widen.map(({ name }) => name) : undefined;
    if (change.kind === 'create' ? !change.dropFirst : change.widen.length === 0) return;
    const { names, drop, restore } = (await this.session.dependentsOf?.(this.table, widened)) ?? NO_DEPENDENTS;
    const purpose = widened ? `widen ${widened.map((name) => `"${name}"`).join(', ')} of` : 'recreate';
    const explain = (error: MillraceError): MillraceError => {
      const cause = `to ${purpose} ${showTableName(this.table)}, the views on it (${names.join(', ')}) must be dropped and made again`;
      if (error.code === 'conflict') return new MillraceError('busy', `${cause}, and another session is using one`);
      if (error.remedy !== 'stop') return error;
      return error.at(`${cause}; have their owner drop them, run again, and then create them`);
    };
    await runStatements(this.session, [{ statements: asChanges(drop), explain }]);
    this.afterCreate.push({ statements: asChanges(restore), explain });
  }

  /**
   * Refuses to recreate a table that others refer to. It cannot be dropped, and renaming it would take their foreign
   * keys along. `among` limits the check to the foreign keys of those tables, given by their ids.
   */
  async refuseToDropParent(among?: Set<string>): Promise<void> {
    const { referrers = [] } = (await this.session.structureOf?.(this.table, false)) ?? {};
    const checked = referrers.filter(
      ({ child, partitionedChild = child }) => among?.has(tableId(partitionedChild)) ?? true,
    );
    const key = checked.find((one) => !refersToItself(one) && !one.child.name.startsWith(OLD_TABLE_PREFIX));
    if (!key) return;
    throw new MillraceError(
      'invalid_config',
      `${showTableName(this.table)} cannot be recreated, since ${showTableName(key.child)} refers to it by foreign key "${key.name}"; ` +
        'to load all rows again, use "millrace state reset" and then run with --truncate-target, or else drop that foreign key first',
    );
  }

  /**
   * Gives a published table a replica identity if it has none, since PostgreSQL would otherwise refuse every UPDATE and
   * DELETE.
   */
  async identifyRows({ unidentified = [] }: TargetStructure, load: LoadPlan, change: TableChange): Promise<void> {
    const { rules, emptying } = load;
    const mayHaveRows = change.kind !== 'create' || load.preSql.length > 0;
    const changesRows =
      ['version', 'delete'].includes(rules.ifExists) ||
      (mayHaveRows && (rules.ifExists === 'update' || emptying?.by === 'delete')) ||
      writesByTemplate(load);
    if (!changesRows || load.keepsDefinition || unidentified.length === 0) return;
    const { dialect } = this.session;
    const explain = (error: MillraceError): MillraceError =>
      error.at(`${showTableName(this.table)} is published and has no primary key, so it needs REPLICA IDENTITY FULL`);
    await runStatements(this.session, [
      ...lockBriefly(dialect, load, 'given a replica identity').map((lock) => ({ statements: [lock], explain })),
      { statements: asChanges(unidentified.map(({ before }) => before)), explain },
    ]);
    if (change.kind === 'create' && change.index?.kind === 'primary key') {
      this.afterCreate.push(...asChanges(unidentified.map(({ after }) => after)));
    }
  }
}
