import { Group, Text } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { FileDirectoryIcon, TableIcon } from '@primer/octicons-react';
import { keepPreviousData } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { byName, useApi } from '../api/client';
import type { Connection } from '../api/types';
import { useForm } from '../forms/draft';
import { Field } from '../forms/field';
import { Section } from '../forms/section';
import { DataTable } from '../ui/data-table';
import { count, number } from '../ui/format';
import { Panel } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { Value } from '../ui/values';

const TABLES_SHOWN = 24;

export function FileGroups({ connection }: { connection: string }): ReactNode {
  const [typed] = useDebouncedValue(useForm().value, 250);
  const { format, extension, group } = typed as Extract<Connection, { type: 'file' }>;
  const preview = useApi(
    'post',
    '/api/v1/connections/{name}/files',
    { ...byName(connection), body: { format, extension, group: group ?? null } },
    { placeholderData: keepPreviousData },
  );
  const { data } = preview;
  const about =
    data &&
    `${count(data.total, 'file')} make ${count(data.tables.length, 'table')}${data.total > data.files.length ? `. The first ${number(data.files.length)} are listed` : ''}`;
  return (
    <>
      <Panel>
        <Section
          title="Pattern"
          about="Files whose names are the same, once the pattern is taken off their end, are one table."
        >
          <Field path="group.pattern" placeholder={String.raw`_(\d{4}-\d{2}-\d{2})`} />
          <Field path="group.columns" />
        </Section>
      </Panel>
      <Panel title="Preview" about={about}>
        <Loaded query={preview}>
          {({ tables, files, columns }) => (
            <>
              {tables.length > 0 && (
                <Group p="md" gap="xs">
                  {tables.slice(0, TABLES_SHOWN).map(({ name, files: members }) => (
                    <span key={name} className="status" data-tone="busy">
                      <TableIcon size={12} /> {name} · {count(members, 'file')}
                    </span>
                  ))}
                </Group>
              )}
              <DataTable
                label="Files"
                rows={files}
                maxHeight={440}
                empty={
                  <Empty icon={FileDirectoryIcon} title="No files">
                    The folder holds none with the connection's extension.
                  </Empty>
                }
                columns={[
                  { title: 'File', cell: ({ path }) => <span className="mono wraps">{path}</span> },
                  {
                    title: 'Table',
                    cell: ({ table }) =>
                      table ?? (
                        <Text span c="var(--warn)">
                          Does not match
                        </Text>
                      ),
                  },
                  ...columns.map((title, index) => ({
                    title,
                    cell: ({ table, captures }: (typeof files)[number]) =>
                      table !== null && <Value text={captures[index]} />,
                  })),
                ]}
              />
            </>
          )}
        </Loaded>
      </Panel>
    </>
  );
}
