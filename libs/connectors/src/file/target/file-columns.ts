import { type LoadPlan, MillraceError, showValue } from '#model';
import type { FileColumn } from '#kits/files/manifests/manifest';

/** A column that is being written. Its value is a field of the chunks, or the same in every row. */
export interface FilledColumn extends FileColumn {
  from: { field: number } | { value: string | null };
}

/** The columns that the table has after this load, if it had `kept` before. */
export function columnsAfter(load: LoadPlan, kept: FileColumn[], instant: string): FilledColumn[] {
  const { tableChange, transform, managedColumns } = load;
  const added = tableChange.kind === 'create' ? tableChange.columns : tableChange.add;
  // The loaded columns are included in case another mapping has replaced the table since planning.
  const all = [...kept, ...added, ...transform.map(({ target }) => target)];
  return [...new Map(all.map((column) => [column.name, column])).values()].map((column): FilledColumn => {
    const loaded = transform.find(({ target }) => target.name === column.name);
    if (!loaded) {
      const isAudit = [managedColumns.inserted, managedColumns.updated].some((audit) => audit?.name === column.name);
      return { ...column, from: { value: isAudit ? instant : null } };
    }
    const { title, width, insert } = loaded;
    return { ...column, title, width, from: insert ? { field: loaded.column } : { value: null } };
  });
}

export function titleOf({ name, title = name }: FileColumn): string {
  return title;
}

/**
 * The error for a value that cannot be written. `why` continues the sentence, as in "is longer than
 * its width".
 */
export function unwritableValue({ name }: FileColumn, value: string | null, why: string): MillraceError {
  return new MillraceError('bad_value', `column "${name}": the value ${showValue(value)} ${why}`);
}
