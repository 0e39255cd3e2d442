import { ActionIcon, Button, Group, Input, Stack, Text, TextInput } from '@mantine/core';
import { useDidUpdate, useInputState } from '@mantine/hooks';
import { PlusIcon, TrashIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { useForm } from './draft';
import { below, isFields, type Path } from './paths';

interface MapFieldProps {
  path: Path;
  label: string;
  description?: string;
  children: (path: Path, name: string) => ReactNode;
}

/** The fields for each entry of an object whose names the user chooses, such as headers. */
export function MapField({ path, label, description, children }: MapFieldProps): ReactNode {
  const { get, set, readOnly, revision } = useForm();
  const value = get(path);
  const given = isFields(value) ? Object.keys(value) : [];
  // The draft has no entry without a value, so the names are also kept here.
  const [kept, setKept] = useState(given);
  useDidUpdate(() => setKept(given), [revision]);
  const names = [...new Set([...kept, ...given])];
  const [typed, setTyped] = useInputState('');
  const add = (): void => {
    if (typed.trim() !== '') setKept([...names, typed.trim()]);
    setTyped('');
  };
  const remove = (gone: string): void => {
    setKept(names.filter((name) => name !== gone));
    set(below(path, gone), undefined);
  };
  return (
    <Stack className="wide" gap="xs" role="group" aria-label={label}>
      <div>
        <Text fw={500}>{label}</Text>
        {description && <Input.Description>{description}</Input.Description>}
      </div>
      {names.map((name) => (
        <Group key={name} className="panel item" align="start" wrap="nowrap" gap="xs">
          <div className="fields" style={{ flex: 1 }}>
            {children(below(path, name), name)}
          </div>
          {!readOnly && (
            <ActionIcon variant="subtle" color="gray" aria-label={`Remove ${name}`} onClick={() => remove(name)}>
              <TrashIcon />
            </ActionIcon>
          )}
        </Group>
      ))}
      {readOnly ? (
        names.length === 0 && <Text c="dimmed">None</Text>
      ) : (
        <Group gap="xs" wrap="nowrap">
          <TextInput
            size="xs"
            aria-label={`Name to add to ${label}`}
            placeholder="Name"
            value={typed}
            onChange={setTyped}
            onKeyDown={({ key }) => key === 'Enter' && add()}
          />
          <Button
            variant="default"
            size="xs"
            flex="none"
            leftSection={<PlusIcon />}
            disabled={!typed.trim()}
            onClick={add}
          >
            Add
          </Button>
        </Group>
      )}
    </Stack>
  );
}
