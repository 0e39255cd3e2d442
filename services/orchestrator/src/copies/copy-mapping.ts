import { isWildcard, itemAt, type WrittenMapping } from '#model';
import type { SurveyedCopy } from '#project/copy';

/**
 * Returns the mapping to store for a copy that was surveyed with `replace`. A stored mapping runs again and again, so
 * the permission must cover only the tables that were named, and not one that the source gets later.
 */
export function guardedMappingOf({ project, tables }: SurveyedCopy): WrittenMapping {
  const mapping = itemAt(project.mappings, 0);
  const replaced = tables.flatMap(({ name, foreign }) => (foreign ? name : []));
  const guarded = { ...mapping, options: { ...mapping.options, ownTablesOnly: true } };
  if (replaced.length === 0) return guarded;
  if (!isWildcard(mapping)) return mapping;
  const exception = { tables: replaced, options: { ownTablesOnly: false } };
  return { ...guarded, overrides: [...(mapping.overrides ?? []), exception] };
}
