import { Button, Text } from '@mantine/core';
import { PlusIcon, WorkflowIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useApi } from '../api/client';
import { useIsPaused } from '../api/lists';
import { RowRunButton } from '../runs/run-button';
import { useIs } from '../shell/caller';
import { DataTable } from '../ui/data-table';
import { number } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { StatusBadge, statusOfRun } from '../ui/status';
import { ScheduleWords } from './schedule-words';

export function WorkflowsPage(): ReactNode {
  const paging = usePaging();
  const workflows = useApi('get', '/api/v1/workflows', { params: { query: paging.query } });
  const isPaused = useIsPaused();
  const add = useIs('admin') && (
    <Button component={Link} to="/new/workflow" leftSection={<PlusIcon />}>
      New workflow
    </Button>
  );
  return (
    <Page title="Workflows" about="Mappings that run together, each after those that it needs." actions={add}>
      <Panel>
        <Loaded query={workflows}>
          {({ items, next }) => (
            <>
              <DataTable
                label="Workflows"
                rows={items}
                keyOf={({ name }) => name}
                empty={
                  <Empty icon={WorkflowIcon} title="No workflows yet">
                    Make one to run several mappings in order, on one schedule.
                  </Empty>
                }
                columns={[
                  {
                    title: 'Name',
                    cell: ({ name, description }) => (
                      <>
                        <NameLink to={pathOf('workflow', name)}>{name}</NameLink>
                        {description && (
                          <Text size="xs" c="dimmed" lineClamp={1}>
                            {description}
                          </Text>
                        )}
                      </>
                    ),
                  },
                  { title: 'Mappings', cell: ({ mappings }) => number(mappings.length) },
                  {
                    title: 'Schedule',
                    cell: ({ name, schedule }) => (
                      <>
                        {schedule ? <ScheduleWords {...schedule} /> : '–'}
                        {isPaused(name) && <StatusBadge status="paused" />}
                      </>
                    ),
                  },
                  { title: 'Last run', cell: ({ name }) => <LastRun name={name} /> },
                  {
                    title: 'Run',
                    head: null,
                    right: true,
                    cell: ({ name }) => <RowRunButton kind="workflow" name={name} />,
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

export function LastRun({ name }: { name: string }): ReactNode {
  const { data } = useApi(
    'get',
    '/api/v1/runs',
    { params: { query: { mapping: name, limit: 1 } } },
    { refetchInterval: 10_000 },
  );
  const [run] = data?.items ?? [];
  if (!run || run.ofDeleted) return data && <StatusBadge status="new" />;
  return (
    <Link to={pathOf('run', run.id)} className="card-link">
      <StatusBadge status={statusOfRun(run)} />
    </Link>
  );
}
