import { ActionIcon, Box, Button, Checkbox, Group, Modal, Stack, Switch, Text } from '@mantine/core';
import { ArrowRightIcon, ColumnsIcon, PlusIcon, SlidersIcon, TrashIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { useForm } from '../forms/draft';
import { Field, FieldsOf } from '../forms/field';
import { type Fields, listIn, textIn } from '../forms/paths';
import { DataTable } from '../ui/data-table';
import { count, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { Empty, Notice } from '../ui/states';
import { maskedCopyOf } from './model/masks';
import { matchByName } from './model/match-by-name';
import { outlineOf } from './model/outline';
import type { Output } from './model/outputs';
import { named, plainOf, type Reference, type Relation, resolvePlain } from './model/relations';
import { useOutline } from './use-outline';

const IN_THE_ROW = ['name', 'sourceColumn', 'expression', 'type', 'enabled', 'aggregate'];

export function ColumnEditor(): ReactNode {
  const { value, get, set, readOnly } = useForm();
  const { facts } = useOutline(true);
  // These columns are those of the mapping as a whole, whatever each of several targets makes of them.
  const output = outlineOf({ ...value, targets: undefined }, facts).outputs.at(-1) as Output;
  const { relation, passesThrough } = output;
  const listed = listIn(value, 'columns');
  const errors = [...relation.entries, output].flatMap((end) => end.facts?.error ?? []);
  const settingsOf = ([name, from]: [string, Reference]): Fields => {
    const sourceColumn = plainOf(relation, from);
    const mask = maskedCopyOf(output, from)?.settings.mask;
    return { name, ...(sourceColumn !== name && { sourceColumn }), ...(mask !== undefined && { mask }) };
  };
  const all = outlineOf(
    { ...value, targets: undefined, columns: listed.map(switchedOn), onlyListedColumns: true },
    facts,
  );
  const { columns } = all.outputs.at(-1) as Output;
  const unlisted = matchByName({ relation, columns: columns.map((one) => (one.isCopy ? one : { ...one, uses: [] })) });
  const matches = output.facts?.columns
    ? matchByName(output)
        .filter(([name]) => !named(name, columns))
        .map(settingsOf)
    : [];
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
        <ListedColumns listed={listed} relation={relation} />
        <Box className="panel-foot" py="sm">
          <Switch
            label="Load only the listed columns"
            disabled={readOnly}
            checked={onlyListed}
            onChange={(event) => set('onlyListedColumns', event.target.checked || undefined)}
          />
        </Box>
      </Panel>
      {errors.map((error, index) => (
        <Notice key={index} tone="bad" title="A table cannot be read">
          {sentence(error)}
        </Notice>
      ))}
      {!readOnly && unlisted.length > 0 && (
        <Panel
          title={`${count(unlisted.length, 'other column')} in the source`}
          about={`They ${passesThrough ? 'pass through as they are' : 'are left out'}. Pick one to list it.`}
          actions={
            <Button variant="default" size="xs" onClick={() => add(unlisted.map(settingsOf))}>
              List them all
            </Button>
          }
          padded
        >
          <Group gap="xs">
            {unlisted.map(([name, from]) => (
              <Button
                key={name}
                variant="default"
                size="xs"
                rightSection={
                  <Text span size="xs" c="dimmed">
                    {typeOf(relation, from)}
                  </Text>
                }
                onClick={() => add([settingsOf([name, from])])}
              >
                {plainOf(relation, from)}
              </Button>
            ))}
          </Group>
        </Panel>
      )}
    </>
  );
}

function switchedOn(column: Fields): Fields {
  return { ...column, enabled: undefined };
}

function typeOf({ entries }: Relation, from: Reference | undefined): string | undefined {
  return from && named(from.column, entries.find(({ path }) => path === from.owner)?.columns)?.type;
}

function impliedSource(column: Fields, relation: Relation): string | undefined {
  const name = (column.sourceColumn ?? column.expression) === undefined ? textIn(column, 'name') : undefined;
  return name !== undefined && typeOf(relation, resolvePlain(relation, name)) !== undefined ? name : undefined;
}

function ListedColumns({ listed, relation }: { listed: Fields[]; relation: Relation }): ReactNode {
  const { set, readOnly } = useForm();
  const [opened, setOpened] = useState<number>();
  // The source column that the edited name implied. It is written out when the name changes, so that the column keeps
  // its source.
  const [implied, setImplied] = useState<string>();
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
                placeholder: column.expression === undefined ? textIn(column, 'name') : undefined,
              }),
          },
          {
            title: 'Or an expression in SQL',
            width: '32%',
            cell: (_, index) => cell('expression', 'Expression', index),
          },
          {
            title: 'Aggregate',
            width: 76,
            cell: ({ aggregate }, index) => (
              <Checkbox
                aria-label={`Column ${index + 1} is an aggregate`}
                title="The other columns are then the groups"
                disabled={readOnly}
                checked={aggregate === true}
                onChange={(event) => set(`columns.${index}.aggregate`, event.target.checked || undefined)}
              />
            ),
          },
          { title: 'Becomes', head: null, width: 16, cell: () => <ArrowRightIcon fill="var(--edge)" /> },
          {
            title: 'Name in the target',
            cell: (column, index) => (
              <div onFocus={() => setImplied(impliedSource(column, relation))}>
                {cell('name', 'Name', index, {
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
                placeholder: typeOf(relation, resolvePlain(relation, String(sourceColumn ?? name))),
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
