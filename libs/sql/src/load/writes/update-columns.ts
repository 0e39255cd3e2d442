import type { Assignment, LoadContext, LoadedValue } from '../load-context.js';
import { type LoadStatement, type Outcome, asChanges } from '../statement.js';
import { lockBriefly } from '../target-table/table-ddl.js';

/**
 * Returns the columns that a changed row gets from the source. They include a key column whose text can change while
 * the key stays equal.
 */
export function updatedColumns({ values, key, looseKey }: LoadContext): LoadedValue[] {
  return values.filter(
    (column) => column.onChange === 'update' && (!key.includes(column) || looseKey.includes(column)),
  );
}

/** Sets the columns from the work table. A restricted one is set only in the rows where it changes. */
export function updateColumns(
  context: LoadContext,
  columns: LoadedValue[],
  conditions: string[],
  { flags = [], counts }: { flags?: Assignment[]; counts?: Outcome } = {},
): LoadStatement[] {
  const { dialect, load, facts, target, fromWork } = context;
  const update = (set: LoadedValue[], ...more: string[]): LoadStatement[] =>
    set.length + flags.length === 0
      ? []
      : [{ sql: context.updateFromWork([...set, ...flags], ...conditions, ...more), counts }];
  const restrictions = facts.structure.restrictedColumns.filter(({ name }) =>
    columns.some((column) => column.target.name === name),
  );
  if (restrictions.length === 0) return update(columns);

  const restricted = context.loaded(restrictions.map(({ name }) => name));
  const differs = context.anyDiffers(restricted);
  const lifts = load.keepsDefinition ? [] : restrictions.flatMap(({ lift }) => lift ?? []);
  const names = restrictions.map(({ name }) => `"${name}"`).join(', ');
  const where = [...conditions, differs].join(' AND ');
  return [
    {
      when: dialect.anyRowOf(`SELECT 1 ${fromWork} JOIN ${target} t ON ${context.keysMatch()} WHERE ${where}`),
      statements: [
        ...(lifts.length > 0 ? lockBriefly(dialect, load, 'altered') : []),
        ...asChanges(lifts.map(({ before }) => before)),
        ...update(columns, differs),
        ...asChanges(lifts.map(({ after }) => after)),
      ],
      explain: (error) => error.at(`changing ${names} (a column with "update: false" keeps the target's value)`),
    },
    ...update(columns.filter((column) => !restricted.includes(column))),
  ];
}
