import { MillraceError, showTableName } from '#model';
import { type LoadContext, PENDING } from '../load-context.js';
import type { Check } from '../statement.js';

/** Fails, before any row is written, if a value from before a column's current mask would stay in the target. */
export function refuseUnmaskedValues(context: LoadContext): Check[] {
  const { dialect, load, target } = context;
  const { unmasked = [], rules, rejects, stateKey } = load;
  const checks = unmasked.map((name): Check => {
    const column = dialect.identifier(name);
    const loaded = context.values.find((value) => value.target.name === name);
    const isRewritten = rules.ifExists === 'update' && loaded?.onChange === 'update' && !context.key.includes(loaded);
    const stays = [
      `t.${column} IS NOT NULL`,
      ...(load.scope === undefined ? [] : [dialect.userSql.enclose(load.scope)]),
      ...(isRewritten ? [`NOT ${context.inWork(PENDING)}`] : []),
      ...(rules.ifAbsent === 'delete' || context.facts.merged ? [context.inWork()] : []),
    ];
    const inScope = load.scope === undefined ? '' : ` WHERE ${load.scope}`;
    // A row whose key was erased would never be found again, and would be inserted beside its former self.
    const mayErase = !loaded || (loaded.target.nullable && !load.key.columns.includes(name));
    const remedy = mayErase
      ? `erase those for good with UPDATE ${target} SET ${column} = NULL${inScope} and run again`
      : `remove those rows with DELETE FROM ${target}${inScope} and use "millrace state reset"`;
    return {
      sql: dialect.anyRowOf(`SELECT 1 FROM ${target} t WHERE ${stays.join(' AND ')}`),
      toError: () =>
        new MillraceError(
          'source_changed',
          `column "${name}" has a new mask or secret, but rows that this run cannot load again still hold its earlier values; ` +
            `${remedy}, or make the table anew from the source with --recreate-target`,
        ),
    };
  });
  if (unmasked.length === 0 || !rejects) return checks;
  const kept = `FROM ${dialect.table(rejects.table)} WHERE mapping = ${dialect.literal(stateKey.mapping)}`;
  const toError = (): MillraceError =>
    new MillraceError(
      'source_changed',
      `column "${unmasked.join('", "')}" has a new mask or secret, but ${showTableName(rejects.table)} still holds rows with earlier values; ` +
        `erase those with DELETE ${kept} and run again`,
    );
  const earlier = `SELECT 1 ${kept} AND run_id <> ${dialect.literal(context.facts.runId)}`;
  return [...checks, { sql: dialect.anyRowOf(earlier), toError }];
}
