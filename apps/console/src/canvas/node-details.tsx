import { Button, Input, Select, Stack, Text } from '@mantine/core';
import { KeyIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useForm } from '../forms/draft';
import { Field } from '../forms/field';
import type { Fields } from '../forms/paths';
import { LoadFields } from '../mappings/mapping-form';
import { relationAt } from '../mappings/model/outline';
import { namesOf, sqlOf } from '../mappings/model/relations';
import { TableField } from '../mappings/source-section';
import { ListedTargetLoad } from '../mappings/target-section';
import { useCanvas } from './canvas-context';
import { outputAt, removeAllColumns } from './model/column-edits';
import type { GraphNode } from './model/graph';
import { joinOn, suggestedJoins } from './model/join-edits';
import { entryAt, renameAlias, renameField, renameStep } from './model/node-edits';
import { NameInput } from './name-input';

const JOINS: Record<string, [label: string, keeps: (alias: string) => string]> = {
  inner: ['Inner', () => 'Only rows that have a partner'],
  left: ['Left', (alias) => `Also rows with no partner in ${alias}`],
  right: ['Right', (alias) => `Also rows of ${alias} with no partner`],
  full: ['Full', () => 'Also rows of either side with no partner'],
  exists: ['Exists', (alias) => `Rows that have a partner, once, without the columns of ${alias}`],
  not_exists: ['Not exists', (alias) => `Rows that have no partner in ${alias}`],
};

function checkAlias(alias: string): string | undefined {
  return /^[a-z]\w{0,29}$/i.test(alias) ? undefined : 'A letter, then at most 29 letters, digits or _';
}

export function NodeDetails({ node }: { node: GraphNode }): ReactNode {
  const { outline, act, selection } = useCanvas();
  const { id, kind, owner, title } = node;
  const relation = relationAt(outline, owner);
  const renaming = (edit: (name: string) => Fields) => (name: string) =>
    act(() => ({ draft: edit(name), select: selection, said: `Renamed to ${name}` }));
  switch (kind) {
    case 'source': {
      const { alias, fields } = entryAt(outline, owner);
      const aliases = relation.entries.flatMap((entry) => entry.alias ?? []);
      return (
        <>
          {alias !== undefined && (
            <NameInput
              label="Alias"
              name={alias}
              taken={aliases}
              check={checkAlias}
              onRename={renaming((to) => renameAlias(outline, owner, to))}
            />
          )}
          {fields.query !== undefined && <Field path={`${owner}.query`} />}
          {(fields.query ?? fields.step) === undefined && <TableField path={owner} />}
        </>
      );
    }
    case 'join':
      return <JoinDetails path={owner} />;
    case 'filter':
      return <Field path={id} label="Condition" description="Only the rows that meet it go on" wide />;
    case 'field': {
      const taken = namesOf(relation).map(({ column }) => column);
      return (
        <>
          <NameInput
            name={node.rows[0]?.name ?? ''}
            taken={taken}
            onRename={renaming((to) => renameField(outline, owner, to))}
          />
          <Field path={`${owner}.expression`} label="SQL" description="Drag its name onto a column to store it" wide />
        </>
      );
    }
    case 'expressions':
    case 'aggregate':
      return (
        <Text className="wide" c="dimmed" size="xs">
          Select one of its columns to change it.
          {kind === 'aggregate' &&
            ' The result has one row for each combination of the columns that are marked “group”.'}
        </Text>
      );
    case 'step': {
      const steps = outline.outputs.flatMap(({ path, fields }) =>
        path.startsWith('steps') ? String(fields.name) : [],
      );
      return (
        <>
          <NameInput name={title} taken={steps} onRename={renaming((to) => renameStep(outline, owner, to))} />
          <Text className="wide" c="dimmed" size="xs">
            While the step is selected, new tables, filters, expressions and aggregates go into it.
          </Text>
          <ClearButton path={owner} />
        </>
      );
    }
    case 'target':
      return (
        <>
          {outputAt(outline, owner).fields.connection !== undefined && (
            <>
              <Field path={`${owner}.table`} description="" placeholder="The source's name" wide />
              {owner === 'target' ? <LoadFields /> : <ListedTargetLoad path={owner} />}
            </>
          )}
          <ClearButton path={owner} />
        </>
      );
  }
}

function ClearButton({ path }: { path: string }): ReactNode {
  const { outline, act, readOnly } = useCanvas();
  if (readOnly || outputAt(outline, path).columns.length === 0) return null;
  const clear = (): void =>
    act(
      () => ({ draft: removeAllColumns(outline, path), select: { node: path }, said: 'Removed all columns' }),
      'drawing',
    );
  return (
    <Button className="wide" variant="default" size="xs" mr="auto" onClick={clear}>
      Remove all columns
    </Button>
  );
}

function JoinDetails({ path }: { path: string }): ReactNode {
  const { outline, act, readOnly } = useCanvas();
  const { text, set } = useForm();
  const relation = relationAt(outline, path);
  const { alias = '' } = entryAt(outline, path);
  const kind = text(`${path}.join`) || 'inner';
  const suggested = readOnly ? [] : suggestedJoins(outline, path);
  return (
    <>
      {suggested.length > 0 && (
        <Stack className="wide" gap={4} align="start">
          <Input.Label labelElement="div">Foreign keys suggest</Input.Label>
          {suggested.map((pairs) => {
            const sql = pairs.map((pair) => pair.map((side) => sqlOf(relation, side)).join(' = ')).join(' AND ');
            const accept = (): void => {
              const { draft, path: node } = joinOn(outline, pairs);
              act(() => ({ draft, select: { node }, said: `Joined on ${sql}` }), 'details');
            };
            return (
              <Button
                key={sql}
                data-first
                variant="light"
                size="xs"
                maw="100%"
                leftSection={<KeyIcon />}
                onClick={accept}
              >
                Join on {sql}
              </Button>
            );
          })}
        </Stack>
      )}
      <Select
        data-first
        className={readOnly ? 'wide locked' : 'wide'}
        label="Kind of join"
        description={JOINS[kind]?.[1](alias)}
        readOnly={readOnly}
        allowDeselect={false}
        maxDropdownHeight={340}
        data={Object.entries(JOINS).map(([value, [label]]) => ({ value, label }))}
        renderOption={({ option }) => (
          <div>
            <Text fw={500}>{option.label}</Text>
            <Text size="xs" opacity={0.8}>
              {JOINS[option.value]?.[1](alias)}
            </Text>
          </div>
        )}
        value={kind}
        onChange={(to) => set(`${path}.join`, to === 'inner' ? undefined : to)}
      />
      <Field path={`${path}.condition`} description="" wide />
    </>
  );
}
