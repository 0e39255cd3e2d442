import { Button, Group, Modal, Stack, Text, TextInput } from '@mantine/core';
import { useDisclosure, useInputState } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { api, ApiError, byName, messageOf } from '../api/client';
import { useAction } from '../api/use-action';
import { sentence } from '../ui/format';
import { pathOf } from '../ui/links';
import { requireName, SKIP_LEAVE_GUARD } from './editor';
import type { DefinitionKind } from './replace';

const WHAT_FOLLOWS: Record<DefinitionKind, string> = {
  connection: 'The mappings that use it follow.',
  mapping:
    'It keeps its watermark, slot, runs and schedule, and its workflows follow. The target table keeps its name.',
  workflow: 'It keeps its runs and its schedule.',
};

export function RenameButton({
  kind,
  name,
  disabled,
}: {
  kind: DefinitionKind;
  name: string;
  disabled: boolean;
}): ReactNode {
  const navigate = useNavigate();
  const [opened, { open, close }] = useDisclosure();
  const [to, setTo] = useInputState(name);
  const rename = useAction(
    async () => api.POST(`/api/v1/${kind}s/{name}/rename` as const, { ...byName(name), body: { to: requireName(to) } }),
    {
      done: `${sentence(kind)} renamed`,
      quiet: true,
      leave: () => navigate(pathOf(kind, to), { ...SKIP_LEAVE_GUARD, replace: true }),
    },
  );
  const { error } = rename;
  return (
    <>
      <Button variant="default" disabled={disabled} onClick={open}>
        Rename
      </Button>
      <Modal opened={opened} onClose={close} title={<b className="wraps">Rename {name}</b>}>
        <form
          onSubmit={(event) => {
            event.preventDefault();
            rename.mutate();
          }}
        >
          <Stack>
            <TextInput
              label="New name"
              data-autofocus
              value={to}
              onChange={setTo}
              error={error && sentence((error instanceof ApiError && error.errors[0]?.message) || messageOf(error))}
            />
            <Text>{WHAT_FOLLOWS[kind]} A project file or a script that names it must be changed too.</Text>
            <Group justify="end" gap="xs">
              <Button variant="default" onClick={close}>
                Cancel
              </Button>
              <Button type="submit" disabled={to === name} loading={rename.isPending}>
                Rename
              </Button>
            </Group>
          </Stack>
        </form>
      </Modal>
    </>
  );
}
