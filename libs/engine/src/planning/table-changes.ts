import type { TableVersion } from '#model';

type Pair = [before: TableVersion | undefined, now: TableVersion | undefined];

/** The columns that were dropped and added again, where the catalogue gives a column an id. */
export function replacedColumns(...[before, now]: Pair): string[] {
  if (!before || !now || before.id !== now.id) return [];
  return now.columns
    .filter(({ name, id }) => before.columns.some((old) => old.name === name && old.id !== id))
    .map(({ name }) => name);
}

/**
 * Describes DDL that may have changed a table's values without moving their cursors. Returns undefined if there was
 * none.
 */
export function describeTableChange(...[before, now]: Pair): string | undefined {
  if (!before || !now) return undefined;
  if (before.server === now.server && before.id !== now.id) return 'the source table was replaced or altered';
  const [replaced = movedToEnd(before, now)] = replacedColumns(before, now);
  if (replaced !== undefined) return `column "${replaced}" was dropped and added again`;
  // Both must change: VACUUM FULL alone gives new files, and a new default or constraint alone gives a new revision.
  const rewritten =
    before.storage !== now.storage &&
    now.columns.find(({ name, revision }) =>
      before.columns.some((old) => old.name === name && old.revision !== revision),
    );
  return rewritten ? `column "${rewritten.name}" was rewritten` : undefined;
}

/** Finds a column that was dropped and added again, by its having moved: every database puts an added column last. */
function movedToEnd(before: TableVersion, now: TableVersion): string | undefined {
  const names = before.columns.map(({ name }) => name);
  const kept = now.columns.map(({ name }) => name).filter((name) => names.includes(name));
  return kept.find((name, index) => index > 0 && names.indexOf(name) < names.indexOf(kept[index - 1] ?? ''));
}
