import { Group, Text } from '@mantine/core';
import { KeyIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import type { TableSample } from '../api/types';
import { DataTable } from '../ui/data-table';
import { Value } from '../ui/values';

/** DuckDB's name for the type of a file's column in which every field is empty. */
const UNTYPED = '"NULL"';

export function SampleRows({
  label,
  sample: { columns, rows, primaryKey },
}: {
  label: string;
  sample: TableSample;
}): ReactNode {
  return (
    <DataTable<(string | null)[]>
      label={label}
      isGrid
      rows={rows}
      maxHeight={580}
      columns={columns.map(({ name, type, nullable }, index) => ({
        title: name,
        head: (
          <>
            <Group gap={4} wrap="nowrap" c="var(--mantine-color-text)" fz="sm">
              {name} {primaryKey.includes(name) && <KeyIcon size={12} aria-label="In the primary key" />}
            </Group>
            <Text size="xs">
              {type === UNTYPED ? 'no values' : type}
              {nullable ? '' : ', not null'}
            </Text>
          </>
        ),
        cell: (row) => <Value text={row[index]} />,
      }))}
    />
  );
}
