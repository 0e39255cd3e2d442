import { Group, Text } from '@mantine/core';
import { CalendarIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useApi } from '../api/client';
import { RowRunButton } from '../runs/run-button';
import { DataTable } from '../ui/data-table';
import { sentence } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { StatusBadge } from '../ui/status';
import { Ago } from '../ui/time';
import { PauseScheduleButton } from './pause-schedule';
import { ScheduleWords } from './schedule-words';
import { timeInZone } from './time-zones';

export function SchedulesPage(): ReactNode {
  const paging = usePaging();
  const schedules = useApi(
    'get',
    '/api/v1/schedules',
    { params: { query: paging.query } },
    { refetchInterval: 10_000 },
  );
  return (
    <Page title="Schedules" about="A schedule is one of the settings of its mapping or workflow.">
      <Panel>
        <Loaded query={schedules}>
          {({ items, next }) => (
            <>
              <DataTable
                label="Schedules"
                rows={items}
                keyOf={({ kind, name }) => `${kind} ${name}`}
                empty={
                  <Empty icon={CalendarIcon} title="Nothing is scheduled">
                    Give a mapping or a workflow a cron expression.
                  </Empty>
                }
                columns={[
                  {
                    title: 'Name',
                    cell: ({ kind, name }) => (
                      <NameLink to={pathOf(kind === 'verify' ? 'mapping' : kind, name)}>{name}</NameLink>
                    ),
                  },
                  { title: 'Kind', cell: ({ kind }) => (kind === 'verify' ? 'Comparison' : sentence(kind)) },
                  { title: 'When', cell: ({ cron, timeZone }) => <ScheduleWords cron={cron} timeZone={timeZone} /> },
                  {
                    title: 'Due',
                    cell: ({ dueAt, timeZone, paused }) =>
                      paused ? (
                        <StatusBadge status="paused" />
                      ) : (
                        <>
                          <Ago at={dueAt} />
                          <Text size="xs" c="dimmed">
                            {timeInZone(dueAt, timeZone)}
                          </Text>
                        </>
                      ),
                  },
                  {
                    title: 'Actions',
                    head: null,
                    right: true,
                    cell: (schedule) => (
                      <Group gap="xs" justify="end" wrap="nowrap">
                        <PauseScheduleButton schedule={schedule} />
                        {schedule.kind !== 'verify' && <RowRunButton kind={schedule.kind} name={schedule.name} />}
                      </Group>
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
