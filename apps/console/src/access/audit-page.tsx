import { Button, Text } from '@mantine/core';
import { LogIcon, XIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useApi } from '../api/client';
import { DataTable } from '../ui/data-table';
import { dateTime, sentence } from '../ui/format';
import { NameLink } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { useParam } from '../ui/use-param';

const withoutPrefix = (path: string): string => path.replace(/^\/api\/v1/, '');

/** A refused request may have had any path, also one that cannot be decoded. */
function readable(path: string): string {
  try {
    return decodeURI(path);
  } catch {
    return path;
  }
}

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
                    cell: ({ method, path, summary }) => (
                      <>
                        {summary && <Text className="wraps">{sentence(summary)}</Text>}
                        <Text className="mono wraps" c={summary ? 'dimmed' : undefined}>
                          <b>{method}</b> {readable(withoutPrefix(path))}
                        </Text>
                      </>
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
                    cell: ({ path, location }) => {
                      const [, run] = /^\/api\/v1(\/runs\/[\da-f-]{36})/.exec(location ?? path) ?? [];
                      return run && <NameLink to={run}>See run</NameLink>;
                    },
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
