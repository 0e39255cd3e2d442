import { Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Copy } from '../api/types';
import { DataTable } from '../ui/data-table';
import { sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { withFields } from './copy-words';

export function NotCarried({ title, items }: { title: string; items: Copy['notCarried'] }): ReactNode {
  return (
    <Panel title={title} about="Make these in the target yourself, if the application needs them.">
      <DataTable
        label={title}
        rows={items}
        pageSize={20}
        columns={[
          {
            title: 'Object',
            cell: ({ name, table }) => (
              <Text className="wraps" fw={500}>
                {name}
                {table !== undefined && table !== name && (
                  <Text span c="dimmed" fw={400}>
                    {` on ${table}`}
                  </Text>
                )}
              </Text>
            ),
          },
          { title: 'Kind', cell: ({ kind }) => sentence(kind) },
          { title: 'Why', cell: ({ reason }) => <span className="wraps">{withFields(reason)}</span> },
        ]}
      />
    </Panel>
  );
}
