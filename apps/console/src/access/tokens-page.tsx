import { Button } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { KeyIcon, PlusIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api, byName, useApi } from '../api/client';
import { Confirm } from '../ui/confirm';
import { DataTable } from '../ui/data-table';
import { sentence } from '../ui/format';
import { NameLink } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { Ago } from '../ui/time';
import { NewTokenDialog } from './new-token-dialog';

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
                  { title: 'Expires', cell: ({ expiresAt }) => (expiresAt ? <Ago at={expiresAt} /> : 'Never') },
                  { title: 'State', cell: (token) => <TokenState {...token} /> },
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
      {opened && <NewTokenDialog close={close} />}
    </Page>
  );
}

function TokenState({ revokedAt, expiresAt }: { revokedAt: string | null; expiresAt?: string }): ReactNode {
  const hasExpired = expiresAt !== undefined && new Date(expiresAt) <= new Date();
  const endedAt = revokedAt ?? (hasExpired ? expiresAt : null);
  return (
    <span className="status" data-tone={endedAt ? 'quiet' : 'good'}>
      {endedAt ? (
        <>
          {revokedAt ? 'Revoked' : 'Expired'} <Ago at={endedAt} />
        </>
      ) : (
        'Active'
      )}
    </span>
  );
}
