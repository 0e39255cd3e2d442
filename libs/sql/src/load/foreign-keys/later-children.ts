import { showTableName } from '#model';
import { keepsOldKey } from './key-changes.js';
import type { LoadContext } from '../load-context.js';
import { refuseIfReferenced } from './referenced-refresh.js';
import { removals } from '../deletes/removals.js';
import type { LoadStatement } from '../statement.js';

/**
 * Fails if a delete would cascade to a row that a later load of the transaction still has to move to another parent.
 * That load would insert the row again, but not the rows that the cascade took with it.
 */
export function protectLaterChildren(context: LoadContext): LoadStatement[] {
  return [...(context.facts.laterChildren ?? [])].flatMap(([key, loads]) =>
    loads.flatMap((child) => {
      if (!key.actsOnDelete || child.facts.structure.referrers.length === 0) return [];
      const change = child.work.columnFor('change')?.sql;
      const isKept = child.inWork(change ? `${change} = 'U'` : '1 = 1');
      const advice =
        `the source of ${showTableName(key.child)} still has those rows, but mapping "${child.load.stateKey.mapping}" can move them only later; ` +
        'take preSql, postSql and templates off both mappings and those between them, so that they are ordered together';
      return removals(context).map(({ where, onlyIf }) => ({
        when: onlyIf,
        statements: refuseIfReferenced(context, [key], `${where} AND NOT ${keepsOldKey(context)}`, advice, isKept),
      }));
    }),
  );
}
