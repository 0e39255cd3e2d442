import { Button, Group, Text } from '@mantine/core';
import { DatabaseIcon, LockIcon, PlusIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useConnections } from '../api/lists';
import { useIs } from '../shell/caller';
import { DataTable } from '../ui/data-table';
import { NameLink, pathOf } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { addressOf, useKinds } from './connection-kinds';

const USAGES = { source: 'Source only', target: 'Target only', both: 'Any' };

export function ConnectionsPage(): ReactNode {
  const kindOf = useKinds();
  const connections = useConnections();
  const add = useIs('admin') && (
    <Button component={Link} to="/new/connection" leftSection={<PlusIcon />}>
      New connection
    </Button>
  );
  return (
    <Page title="Connections" about="The systems that rows come from and go to." actions={add}>
      <Panel>
        <Loaded query={connections}>
          {(items) => (
            <DataTable
              label="Connections"
              rows={items}
              empty={
                <Empty icon={DatabaseIcon} title="No connections yet">
                  A mapping needs one to read from and one to write to.
                </Empty>
              }
              columns={[
                {
                  title: 'Name',
                  cell({ name, type, locked, description }) {
                    const { icon: Icon } = kindOf(type);
                    return (
                      <Group gap="sm" wrap="nowrap" miw={200}>
                        <div className="icon-tile" data-tone="busy">
                          <Icon />
                        </div>
                        <div>
                          <NameLink to={pathOf('connection', name)}>{name}</NameLink>{' '}
                          {locked && <LockIcon size={14} aria-label="Locked" />}
                          {description && (
                            <Text size="xs" c="dimmed" lineClamp={1}>
                              {description}
                            </Text>
                          )}
                        </div>
                      </Group>
                    );
                  },
                },
                { title: 'Type', cell: ({ type }) => kindOf(type).label },
                {
                  title: 'Address',
                  cell: (connection) => (
                    <Text className="mono" c="dimmed" truncate maw={420}>
                      {addressOf(connection)}
                    </Text>
                  ),
                },
                { title: 'Usage', cell: ({ usage = 'both' }) => USAGES[usage] },
              ]}
            />
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}
