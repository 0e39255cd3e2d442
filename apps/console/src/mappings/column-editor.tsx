import { ActionIcon, Box, Button, Checkbox, Group, Modal, Stack, Switch, Text } from '@mantine/core';
import { ArrowRightIcon, ColumnsIcon, PlusIcon, SlidersIcon, TrashIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import type { ColumnComparison } from '../api/types';
import { useForm } from '../forms/draft';
import { Field, FieldsOf } from '../forms/field';
import { type Fields, listIn, textIn } from '../forms/paths';
import { DataTable } from '../ui/data-table';
import { count } from '../ui/format';
import { Panel } from '../ui/page';
import { Empty, Failure } from '../ui/states';
import { useColumns } from './use-drafts';

const IN_THE_ROW = ['name', 'sourceColumn', 'expression', 'type', 'enabled'];

export function ColumnEditor(): ReactNode {
  const { value, get, set, readOnly } = useForm();
  const { data: known, error } = useColumns();
  const listed = listIn(value, 'columns');
  const used = new Set(listed.map(({ name, sourceColumn }) => sourceColumn ?? name));
  const unlisted = known?.source.filter(({ name }) => !used.has(name)) ?? [];
  const matches =
    known?.matches.filter(
      ({ name, sourceColumn }) => !used.has(sourceColumn) && !listed.some((column) => column.name === name),
    ) ?? [];
  const onlyListed = get('onlyListedColumns') === true;
  const add = (columns: Fields[]): void => set('columns', [...listed, ...columns]);
  const actions = !readOnly && (
    <>
      <Button
        variant="default"
        size="xs"
        disabled={matches.length === 0}
        title="Pairs source and target columns whose names differ only in letter case and punctuation"
        onClick={() => add(matches)}
      >
        Match by name{matches.length > 0 && ` (${matches.length})`}
      </Button>
      <Button variant="default" size="xs" leftSection={<PlusIcon />} onClick={() => add([{}])}>
        Add a column
      </Button>
    </>
  );
  return (
    <>
      <Panel title="Listed columns" about="Rename, compute, retype, mask or leave out a column." actions={actions}>
        <ListedColumns listed={listed} known={known} />
        <Box className="panel-foot" py="sm">
          <Switch
            label="Load only the listed columns"
            disabled={readOnly}
            checked={onlyListed}
            onChange={(event) => set('onlyListedColumns', event.target.checked || undefined)}
          />
        </Box>
      </Panel>
      {Boolean(error) && <Failure error={error} />}
      {unlisted.length > 0 && (
        <Panel
          title={`${count(unlisted.length, 'other column')} in the source`}
          about={`They ${onlyListed ? 'are left out' : 'pass through as they are'}. Pick one to list it.`}
          actions={
            <Button variant="default" size="xs" onClick={() => add(unlisted.map(({ name }) => ({ name })))}>
              List them all
            </Button>
          }
          padded
        >
          <Group gap="xs">
            {unlisted.map(({ name, type }) => (
              <Button
                key={name}
                variant="default"
                size="xs"
                rightSection={
                  <Text span size="xs" c="dimmed">
                    {type}
                  </Text>
                }
                onClick={() => add([{ name }])}
              >
                {name}
              </Button>
            ))}
          </Group>
        </Panel>
      )}
    </>
  );
}

function impliedSource({ name, sourceColumn, expression }: Fields, known?: ColumnComparison): string | undefined {
  if ((sourceColumn ?? expression) !== undefined) return undefined;
  return known?.source.find((column) => column.name === name)?.name;
}

function ListedColumns({ listed, known }: { listed: Fields[]; known?: ColumnComparison }): ReactNode {
  const { set, readOnly } = useForm();
  const [opened, setOpened] = useState<number>();
  // The source column that the edited name implied. It is written out when the name changes, so that the column keeps
  // its source.
  const [implied, setImplied] = useState<string>();
  const namesOf = (columns: { name: string }[] | null = []): string[] => columns?.map(({ name }) => name) ?? [];
  const cell = (key: string, label: string, index: number, more: object = {}): ReactNode => (
    <Field bare path={`columns.${index}.${key}`} label={`${label} of column ${index + 1}`} {...more} />
  );
  const remove = (index: number): void => set('columns', listed.length > 1 ? listed.toSpliced(index, 1) : undefined);
  return (
    <div className="dense">
      <DataTable
        label="Listed columns"
        rows={listed}
        pageSize={15}
        empty={
          <Empty icon={ColumnsIcon} title="No column is listed">
            Every column of the source is loaded under its own name.
          </Empty>
        }
        columns={[
          {
            title: 'Load',
            width: 52,
            cell: ({ enabled }, index) => (
              <Checkbox
                aria-label={`Load column ${index + 1}`}
                disabled={readOnly}
                checked={enabled !== false}
                onChange={(event) => set(`columns.${index}.enabled`, event.target.checked ? undefined : false)}
              />
            ),
          },
          {
            title: 'Source column',
            cell: (column, index) =>
              cell('sourceColumn', 'Source', index, {
                suggestions: namesOf(known?.source),
                placeholder: column.expression === undefined ? textIn(column, 'name') : undefined,
              }),
          },
          {
            title: 'Or an expression in SQL',
            width: '32%',
            cell: (_, index) => cell('expression', 'Expression', index),
          },
          { title: 'Becomes', head: null, width: 16, cell: () => <ArrowRightIcon fill="var(--edge)" /> },
          {
            title: 'Name in the target',
            cell: (column, index) => (
              <div onFocus={() => setImplied(impliedSource(column, known))}>
                {cell('name', 'Name', index, {
                  suggestions: namesOf(known?.target),
                  onEdit: () => implied !== undefined && set(`columns.${index}.sourceColumn`, implied),
                })}
              </div>
            ),
          },
          {
            title: 'Type',
            width: '15%',
            cell: ({ name, sourceColumn }, index) =>
              cell('type', 'Type', index, {
                placeholder: known?.source.find((column) => column.name === (sourceColumn ?? name))?.type,
              }),
          },
          {
            title: 'Actions',
            head: null,
            right: true,
            cell: (column, index) => (
              <Group gap={4} wrap="nowrap" justify="end">
                <ActionIcon
                  {...(Object.keys(column).every((key) => IN_THE_ROW.includes(key)) && {
                    variant: 'subtle',
                    color: 'gray',
                  })}
                  aria-label={`More settings of column ${index + 1}`}
                  onClick={() => setOpened(index)}
                >
                  <SlidersIcon />
                </ActionIcon>
                {!readOnly && (
                  <ActionIcon
                    variant="subtle"
                    color="gray"
                    aria-label={`Remove column ${index + 1}`}
                    onClick={() => remove(index)}
                  >
                    <TrashIcon />
                  </ActionIcon>
                )}
              </Group>
            ),
          },
        ]}
      />
      <Modal
        opened={opened !== undefined}
        onClose={() => setOpened(undefined)}
        size="lg"
        transitionProps={{ exitDuration: 0 }}
        title={<b className="wraps">Column {textIn(listed, `${opened}.name`)}</b>}
      >
        <Stack>
          <div className="fields">
            <Field path={`columns.${opened}.at`} label="Computed at" />
            <FieldsOf path={`columns.${opened}`} except={[...IN_THE_ROW, 'at']} />
          </div>
          <Button ml="auto" onClick={() => setOpened(undefined)}>
            Done
          </Button>
        </Stack>
      </Modal>
    </div>
  );
}
