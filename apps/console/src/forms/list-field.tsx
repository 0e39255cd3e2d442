import { ActionIcon, Button, Group, Input, Stack, Text } from '@mantine/core';
import { PlusIcon, TrashIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useForm } from './draft';
import { below, type Fields, listIn, type Path } from './paths';

interface ListFieldProps {
  path: Path;
  label?: string;
  description?: string;
  /** What one item is called. */
  noun: string;
  /** Prevents the removal of the last item. */
  required?: boolean;
  children: (path: Path, index: number, item: Fields) => ReactNode;
}

/** A card of fields for each object in a list. */
export function ListField({ path, label, description, noun, required, children }: ListFieldProps): ReactNode {
  const { value, set, readOnly } = useForm();
  const items = listIn(value, path);
  const mayRemove = !readOnly && (!required || items.length > 1);
  return (
    <Stack className="wide" gap="xs" align="stretch">
      {label && (
        <div>
          <Text fw={500}>{label}</Text>
          {description && <Input.Description>{description}</Input.Description>}
        </div>
      )}
      {items.map((item, index) => (
        // The key includes the length, so that no editor keeps the text of a removed item.
        <div
          key={`${index} of ${items.length}`}
          className="panel item"
          role="group"
          aria-label={`${noun} ${index + 1}`}
        >
          <Group justify="space-between" mb={8} mih={28}>
            <Text size="xs" fw={600} c="dimmed">
              {noun} {index + 1}
            </Text>
            {mayRemove && (
              <ActionIcon
                variant="subtle"
                color="gray"
                aria-label={`Remove ${noun.toLowerCase()} ${index + 1}`}
                onClick={() => set(path, items.length > 1 ? items.toSpliced(index, 1) : undefined)}
              >
                <TrashIcon />
              </ActionIcon>
            )}
          </Group>
          <div className="fields">{children(below(path, index), index, item)}</div>
        </div>
      ))}
      {readOnly ? (
        items.length === 0 && <Text c="dimmed">None</Text>
      ) : (
        <Button
          variant="default"
          size="xs"
          mr="auto"
          leftSection={<PlusIcon />}
          onClick={() => set(path, [...items, {}])}
        >
          Add {noun.toLowerCase()}
        </Button>
      )}
    </Stack>
  );
}
