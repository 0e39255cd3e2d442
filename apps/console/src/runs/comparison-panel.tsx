import type { ReactNode } from 'react';
import type { Run } from '../api/types';
import { DataTable } from '../ui/data-table';
import { count, number, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { StatusBadge } from '../ui/status';

type Comparison = NonNullable<Run['verification']>;

/** Shows what a scheduled comparison found. */
export function ComparisonPanel({
  verification: { result, tables, unequal },
}: {
  verification: Comparison;
}): ReactNode {
  return (
    <Panel title="Comparison" about={`${count(tables, 'table')} compared`} actions={<StatusBadge status={result} />}>
      {unequal.length > 0 && (
        <DataTable
          label="Tables that were not equal"
          rows={unequal}
          keyOf={({ mapping }) => mapping}
          columns={[
            { title: 'Table', cell: ({ mapping }) => mapping },
            { title: 'Result', cell: (table) => <StatusBadge status={table.result} /> },
            ...(['missing', 'extra', 'different'] as const).map((kind) => ({
              title: sentence(kind),
              right: true,
              cell: ({ found }: Comparison['unequal'][number]) => number(found[kind]),
            })),
          ]}
        />
      )}
    </Panel>
  );
}
