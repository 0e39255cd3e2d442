import { Button, CopyButton, Group, Modal, Radio, Select, Stack, Text, TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { type ReactNode, useState } from 'react';
import { api, ApiError, bodyOf } from '../api/client';
import type { Role } from '../api/types';
import { useAction } from '../api/use-action';
import { sentence } from '../ui/format';
import { Failure, Notice } from '../ui/states';

const ROLES: Record<Role, string> = {
  viewer: 'Sees settings and runs, but no rows',
  operator: 'Also starts, cancels and retries runs, and sees rows',
  admin: 'Does everything',
};

const DAY_MS = 86_400_000;
const LIFETIMES = [
  { value: '7', label: 'In 7 days' },
  { value: '30', label: 'In 30 days' },
  { value: '90', label: 'In 90 days' },
  { value: '365', label: 'In a year' },
  { value: 'never', label: 'Never' },
];

export function NewTokenDialog({ close }: { close: () => void }): ReactNode {
  const [name, setName] = useInputState('');
  const [role, setRole] = useState<Role>('viewer');
  const [days, setDays] = useState<string | null>('90');
  const [isAsking, setAsking] = useState(false);
  const create = useAction(
    () => {
      const expiresAt = days === 'never' ? undefined : new Date(Date.now() + Number(days) * DAY_MS).toISOString();
      return bodyOf(api.POST('/api/v1/tokens', { body: { name, role, expiresAt } }));
    },
    { quiet: true },
  );
  const nameError = create.error instanceof ApiError && create.error.errors.find(({ path }) => path === 'name');
  const onClose = create.data || create.isPending ? () => setAsking(true) : close;
  return (
    <Modal opened onClose={onClose} closeOnClickOutside={false} title={<b>New token</b>}>
      {create.data ? (
        <MadeToken {...create.data} isAsking={isAsking} close={close} />
      ) : (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            create.mutate();
          }}
        >
          <Stack>
            <TextInput
              label="Name"
              description="Small letters, digits and . _ @ -"
              error={nameError && sentence(nameError.message)}
              data-autofocus
              value={name}
              onChange={setName}
            />
            <Radio.Group label="Role" value={role} onChange={(to) => setRole(to as Role)}>
              <Stack gap="sm" mt="xs">
                {Object.entries(ROLES).map(([value, about]) => (
                  <Radio key={value} value={value} label={sentence(value)} description={about} />
                ))}
              </Stack>
            </Radio.Group>
            <Select label="Expires" allowDeselect={false} data={LIFETIMES} value={days} onChange={setDays} />
            {create.error && !nameError && <Failure error={create.error} />}
            <Button type="submit" ml="auto" loading={create.isPending}>
              Make the token
            </Button>
          </Stack>
        </form>
      )}
    </Modal>
  );
}

interface MadeTokenProps {
  name: string;
  token: string;
  /** Whether the user has tried to close the dialog in another way than with Done. */
  isAsking: boolean;
  close: () => void;
}

function MadeToken({ name, token, isAsking, close }: MadeTokenProps): ReactNode {
  return (
    <Stack>
      <Text>Copy it now. It is never shown again.</Text>
      <TextInput
        label={`Token of ${name}`}
        className="mono-input"
        readOnly
        autoFocus
        value={token}
        onFocus={(event) => event.target.select()}
      />
      {isAsking && (
        <Notice tone="warn" title="Have you copied the token?">
          Press Done once you have. Nobody can look it up afterwards.
        </Notice>
      )}
      <Group justify="end" gap="xs">
        {/* Browsers give the clipboard only to pages on HTTPS or on this machine. */}
        {isSecureContext && (
          <CopyButton value={token}>
            {({ copied, copy }) => (
              <Button variant="default" onClick={copy}>
                {copied ? 'Copied' : 'Copy'}
              </Button>
            )}
          </CopyButton>
        )}
        <Button onClick={close}>Done</Button>
      </Group>
    </Stack>
  );
}
