import { Button, Group, Stack, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { MappingStatus } from '../api/types';
import { loadOf, targetsOf } from '../mappings/mapping-ends';
import { RowRunButton } from '../runs/run-button';
import { labelOf } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Panel } from '../ui/page';

/** Returns the file's name without its extensions, which also names its table. */
export function stemOf(file: string): string {
  return file.replace(/\.(gz|zst|zip)$/i, '').replace(/\.(csv|tsv|txt|xls[xm]|jsonl?|ndjson|xml|parquet)$/i, '');
}

/** Whether a table is a sheet of this workbook, or a file in this archive. */
export function isInside(table: string, file: string): boolean {
  return /\.(xls[xm]|zip)$/i.test(file) && table !== file && table.startsWith(`${stemOf(file)}.`);
}

export function readsFile({ mapping: { source } }: MappingStatus, connection: string, file: string): boolean {
  const { table = '' } = source;
  return source.connection === connection && ([file, stemOf(file)].includes(table) || isInside(table, file));
}

export function ExistingMappings({ items, onNew }: { items: MappingStatus[]; onNew: () => void }): ReactNode {
  return (
    <Panel
      title="3. Where it goes"
      about="A mapping already loads this file. To change how it is read, open the mapping."
      padded
    >
      <Stack>
        {items.map(({ name, mapping, follow }) => (
          <Group key={name} justify="space-between">
            <Text className="wraps">
              <NameLink to={pathOf('mapping', name)}>{name}</NameLink> loads it into{' '}
              {targetsOf(mapping)
                .map(
                  (end) =>
                    `${[end.connection, end.table].filter(Boolean).join(' / ')} (${labelOf(loadOf(mapping, end))})`,
                )
                .join(', ')}
            </Text>
            {follow ? <Text c="dimmed">It is followed</Text> : <RowRunButton kind="mapping" name={name} />}
          </Group>
        ))}
        <Group justify="end">
          <Button variant="default" onClick={onNew}>
            Make another mapping
          </Button>
        </Group>
      </Stack>
    </Panel>
  );
}
