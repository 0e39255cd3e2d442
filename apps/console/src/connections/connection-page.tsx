import { Button } from '@mantine/core';
import { LockIcon, UnlockIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api, byName, useApi } from '../api/client';
import type { Connection } from '../api/types';
import { useAction } from '../api/use-action';
import { DeleteButton } from '../forms/delete-button';
import { useDraft } from '../forms/draft';
import { Editor } from '../forms/editor';
import type { JsonSchema } from '../forms/json-schema';
import { RenameButton } from '../forms/rename-button';
import { Stored } from '../forms/stored';
import { MappingList } from '../mappings/mappings-page';
import { useIs } from '../shell/caller';
import { useName } from '../ui/links';
import { Page } from '../ui/page';
import { PageTabs } from '../ui/page-tabs';
import { Notice } from '../ui/states';
import { ConnectionForm } from './connection-form';
import { addressOf, schemaOfType, useKinds } from './connection-kinds';
import { FileGroups } from './file-groups';
import { TableBrowser } from './table-browser';
import { TestButton } from './test-button';

const PARENT = { label: 'Connections', to: '/connections' };

export function ConnectionPage(): ReactNode {
  const name = useName();
  return (
    <Stored name={name} parent={PARENT} query={useApi('get', '/api/v1/connections/{name}', byName(name))}>
      {(saved, schemas) => (
        <StoredConnection name={name} saved={saved} schema={schemaOfType(schemas.connection, saved.type) ?? {}} />
      )}
    </Stored>
  );
}

function StoredConnection({ name, saved, schema }: { name: string; saved: Connection; schema: JsonSchema }): ReactNode {
  const kindOf = useKinds();
  const isAdmin = useIs('admin');
  const draft = useDraft(saved);
  const { locked = false, type } = saved;
  const lockPath = '/api/v1/connections/{name}/lock';
  const locking = useAction(() => (locked ? api.DELETE(lockPath, byName(name)) : api.PUT(lockPath, byName(name))));
  const actions = isAdmin && (
    <>
      <DeleteButton kind="connection" name={name} base={draft.base} parent={PARENT} disabled={locked}>
        Millrace forgets its settings and secrets. The data behind it stays.
      </DeleteButton>
      <RenameButton kind="connection" name={name} disabled={locked || draft.isChanged} />
      <Button
        variant="default"
        leftSection={locked ? <UnlockIcon /> : <LockIcon />}
        disabled={draft.isChanged}
        loading={locking.isPending}
        onClick={() => locking.mutate()}
      >
        {locked ? 'Unlock' : 'Lock'}
      </Button>
      <TestButton subject={draft.isChanged ? draft.value : name} schema={schema} />
    </>
  );
  return (
    <Page
      title={name}
      parent={PARENT}
      about={[kindOf(type).label, addressOf(saved)].filter(Boolean).join(' · ')}
      badge={
        locked && (
          <span className="status" data-tone="quiet">
            <LockIcon size={12} /> Locked
          </span>
        )
      }
      actions={actions}
    >
      <Editor kind="connection" draft={draft} schema={schema} readOnly={!isAdmin || locked}>
        <PageTabs
          tabs={{
            Settings: (
              <>
                {locked && isAdmin && <Notice tone="busy">Unlock the connection to change or delete it.</Notice>}
                <ConnectionForm isNew={false} />
              </>
            ),
            Tables: <TableBrowser connection={name} mayBeNew={'path' in saved && saved.usage !== 'source'} />,
            'File groups': schema['x-kind'] === 'files' && isAdmin && <FileGroups connection={name} />,
            Mappings: <MappingList connection={name} />,
          }}
        />
      </Editor>
    </Page>
  );
}
