import { Button, CopyButton, Group, Modal, Radio, Stack, Text, TextInput } from '@mantine/core';
import { useDisclosure, useInputState } from '@mantine/hooks';
import { KeyIcon, PlusIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { api, bodyOf, byName, useApi } from '../api/client';
import type { Role } from '../api/types';
import { useAction } from '../api/use-action';
import { Confirm } from '../ui/confirm';
import { DataTable } from '../ui/data-table';
import { sentence } from '../ui/format';
import { NameLink } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Failure, Loaded } from '../ui/states';
import { Ago } from '../ui/time';

const ROLES: Record<Role, string> = {
  viewer: 'Sees settings and runs, but no rows',
  operator: 'Also starts, cancels and retries runs, and sees rows',
  admin: 'Does everything',
};

export function TokensPage(): ReactNode {
  const paging = usePaging();
  const tokens = useApi('get', '/api/v1/tokens', { params: { query: paging.query } });
  const [opened, { open, close }] = useDisclosure();
  return (
    <Page
      title="Tokens"
      about="One for each person and program."
      actions={
        <Button leftSection={<PlusIcon />} onClick={open}>
          New token
        </Button>
      }
    >
      <Panel>
        <Loaded query={tokens}>
          {({ items, next }) => (
            <>
              <DataTable
                label="Tokens"
                rows={items}
                keyOf={({ name }) => name}
                empty={
                  <Empty icon={KeyIcon} title="No tokens yet">
                    Only the server's own token works so far. With one each, the audit log tells who did what.
                  </Empty>
                }
                columns={[
                  {
                    title: 'Name',
                    cell: ({ name }) => <NameLink to={`/audit?actor=${encodeURIComponent(name)}`}>{name}</NameLink>,
                  },
                  { title: 'Role', cell: ({ role }) => sentence(role) },
                  { title: 'Made', cell: ({ createdAt }) => <Ago at={createdAt} /> },
                  {
                    title: 'State',
                    cell: ({ revokedAt }) => (
                      <span className="status" data-tone={revokedAt ? 'quiet' : 'good'}>
                        {revokedAt ? (
                          <>
                            Revoked <Ago at={revokedAt} />
                          </>
                        ) : (
                          'Active'
                        )}
                      </span>
                    ),
                  },
                  {
                    title: 'Revoke',
                    head: null,
                    right: true,
                    cell: ({ name, revokedAt }) =>
                      !revokedAt && (
                        <Confirm
                          size="xs"
                          verb="Revoke"
                          question={`Revoke ${name}?`}
                          done="Token revoked"
                          act={() => api.DELETE('/api/v1/tokens/{name}', byName(name))}
                        >
                          It stops working at once, and its name cannot be used again.
                        </Confirm>
                      ),
                  },
                ]}
              />
              <Pager paging={paging} next={next} />
            </>
          )}
        </Loaded>
      </Panel>
      <Modal opened={opened} onClose={close} closeOnClickOutside={false} title={<b>New token</b>}>
        <NewToken close={close} />
      </Modal>
    </Page>
  );
}

function NewToken({ close }: { close: () => void }): ReactNode {
  const [name, setName] = useInputState('');
  const [role, setRole] = useState<Role>('viewer');
  const create = useAction(() => bodyOf(api.POST('/api/v1/tokens', { body: { name, role } })), { quiet: true });
  if (create.data) {
    return (
      <Stack>
        <Text>Copy it now. It is never shown again.</Text>
        <TextInput
          label={`Token of ${name}`}
          className="mono-input"
          readOnly
          autoFocus
          value={create.data.token}
          onFocus={(event) => event.target.select()}
        />
        <Group justify="end" gap="xs">
          {/* Browsers give the clipboard only to pages on HTTPS or on this machine. */}
          {isSecureContext && (
            <CopyButton value={create.data.token}>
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
  return (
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
        {create.error && <Failure error={create.error} />}
        <Button type="submit" ml="auto" loading={create.isPending}>
          Make the token
        </Button>
      </Stack>
    </form>
  );
}
