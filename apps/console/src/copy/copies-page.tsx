import { Button } from '@mantine/core';
import { CopyIcon, PlusIcon } from '@primer/octicons-react';
import { keepPreviousData } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { byName, useApi } from '../api/client';
import type { Copy } from '../api/types';
import { useIs } from '../shell/caller';
import { DataTable } from '../ui/data-table';
import { NameLink } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { CopyStage } from './copy-stage';
import { pathOfCopy } from './copy-words';

const POLL_MS = 5000;

export function CopiesPage(): ReactNode {
  const paging = usePaging();
  const copies = useApi(
    'get',
    '/api/v1/copies',
    { params: { query: paging.query } },
    { refetchInterval: POLL_MS, placeholderData: keepPreviousData },
  );
  const actions = useIs('admin') && (
    <Button component={Link} to="/new/copy" leftSection={<PlusIcon />}>
      Copy a database
    </Button>
  );
  const empty = (
    <Empty icon={CopyIcon} title="No copies yet">
      A copy loads all tables of a database, keeps them current, and hands them over to your application.
    </Empty>
  );
  return (
    <Page title="Copies" about="Whole databases, from the first load to the cutover." actions={actions}>
      <Panel>
        <Loaded query={copies}>
          {({ items, next }) => (
            <>
              <DataTable
                label="Copies"
                rows={items}
                keyOf={({ name }) => name}
                empty={empty}
                columns={[
                  { title: 'Name', cell: ({ name }) => <NameLink to={pathOfCopy(name)}>{name}</NameLink> },
                  { title: 'Source', cell: ({ source }) => source },
                  { title: 'Target', cell: ({ target }) => target },
                  { title: 'Stage', cell: (copy) => <Stage copy={copy} /> },
                ]}
              />
              <Pager paging={paging} next={next} />
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

function Stage({ copy }: { copy: Pick<Copy, 'name' | 'cutover' | 'cutOverAt'> }): ReactNode {
  const { data } = useApi('get', '/api/v1/mappings/{name}/status', byName(copy.name), {
    refetchInterval: POLL_MS,
    enabled: copy.cutOverAt === null,
  });
  return <CopyStage copy={copy} status={data} />;
}
