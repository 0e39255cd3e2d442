import { Button } from '@mantine/core';
import { LogIcon, XIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useApi } from '../api/client';
import { DataTable } from '../ui/data-table';
import { dateTime } from '../ui/format';
import { NameLink } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { useParam } from '../ui/use-param';

const withoutPrefix = (path: string): string => path.replace(/^\/api\/v1/, '');

export function AuditPage(): ReactNode {
  const [actor, setActor] = useParam('actor');
  const paging = usePaging(actor);
  const entries = useApi('get', '/api/v1/audit', { params: { query: { ...paging.query, actor } } });
  const filter = actor && (
    <Button variant="default" rightSection={<XIcon aria-label="Show everyone" />} onClick={() => setActor(null)}>
      Only {actor}
    </Button>
  );
  return (
    <Page title="Audit log" about="Every request for a change, newest first." actions={filter}>
      <Panel>
        <Loaded query={entries}>
          {({ items, next }) => (
            <>
              <DataTable
                label="Audit log"
                rows={items}
                empty={<Empty icon={LogIcon} title="No change has been asked for" />}
                columns={[
                  { title: 'Time', cell: ({ at }) => <span className="one-line">{dateTime(at)}</span> },
                  {
                    title: 'Token',
                    cell: (entry) => (
                      <NameLink to={`?actor=${encodeURIComponent(entry.actor)}`}>{entry.actor}</NameLink>
                    ),
                  },
                  {
                    title: 'Request',
                    cell: ({ method, path }) => (
                      <span className="mono wraps">
                        <b>{method}</b> {withoutPrefix(path)}
                      </span>
                    ),
                  },
                  {
                    title: 'Answer',
                    cell: ({ status }) => (
                      <span className="status" data-tone={status === null ? 'quiet' : status < 400 ? 'good' : 'bad'}>
                        {status ?? 'None'}
                      </span>
                    ),
                  },
                  { title: 'From', cell: ({ address }) => address },
                  {
                    title: 'Run',
                    head: null,
                    right: true,
                    cell: ({ location }) =>
                      location?.startsWith('/api/v1/runs/') && (
                        <NameLink to={withoutPrefix(location)}>See run</NameLink>
                      ),
                  },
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
