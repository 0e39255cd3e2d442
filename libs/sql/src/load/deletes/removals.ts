import { REJECT_KINDS } from '#model';
import { attributeToScope, isAbsent, isEmptied } from './absent-rows.js';
import { deletedByFeed, type Removal } from './deleted-rows.js';
import { hasStatus, type LoadContext, PENDING } from '../load-context.js';

/** The rows that a load deletes from the target, apart from emptying it and from a `delete` rule. */
export function removals(context: LoadContext): Removal[] {
  const { rules, scope, templates } = context.load;
  if (templates?.apply || context.facts.isComplete) return [];
  return [
    ...unmerged(context),
    ...(rules.ifAbsent === 'delete' ? [{ where: isAbsent(context), explain: attributeToScope(scope) }] : []),
    ...(rules.ifDeleted === 'delete' ? deletedByFeed(context) : []),
  ];
}

/** Whether the load leaves only rows that its source has. */
export function mirrorsDeletes(context: LoadContext): boolean {
  const { emptying, rules } = context.load;
  const replaced = emptying ?? context.facts.merged;
  return replaced ? replaced.by === 'truncate' || !replaced.span : [rules.ifAbsent, rules.ifDeleted].includes('delete');
}

/** Whether the load deletes, flags or closes the rows that leave its source, so that the source has all the others. */
export function tracksDeletes(context: LoadContext): boolean {
  const { ifAbsent, ifDeleted } = context.load.rules;
  return mirrorsDeletes(context) || ifAbsent !== 'keep' || Boolean(ifDeleted);
}

/** Returns the rows that a merge replaces and that the source did not give again. A rejected row counts as given. */
export function unmerged(context: LoadContext): Removal[] {
  const { merged } = context.facts;
  if (!merged) return [];
  const change = context.work.columnFor('change')?.sql;
  const given = [`(${PENDING} OR ${hasStatus(...REJECT_KINDS)})`, ...(change ? [`${change} = 'U'`] : [])];
  const where = `${isEmptied(context, merged)} AND NOT ${context.inWork(...given)}`;
  return [{ where, explain: attributeToScope(merged.by === 'delete' ? merged.scope : undefined) }];
}
