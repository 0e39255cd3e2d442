import { Grid, Group, SegmentedControl, SimpleGrid, Stack, Text } from '@mantine/core';
import { keepPreviousData } from '@tanstack/react-query';
import { CheckCircleIcon, HistoryIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useApi } from '../api/client';
import type { Health, Overview, Run } from '../api/types';
import { RunsTable } from '../runs/runs-table';
import { DataTable } from '../ui/data-table';
import { count, number, sentence } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Empty, Loaded, Notice } from '../ui/states';
import { LOOKS, StatusBadge, statusLabel } from '../ui/status';
import { Ago } from '../ui/time';
import { useChoice } from '../ui/use-param';
import { FirstSteps } from './first-steps';
import { RowsChart } from './rows-chart';

const LIVE = { refetchInterval: 4000, placeholderData: keepPreviousData };
const PERIODS = [
  { value: 'day', label: '24 hours' },
  { value: 'week', label: '7 days' },
  { value: 'month', label: '30 days' },
] as const;

export function OverviewPage(): ReactNode {
  const [period = 'day', setPeriod] = useChoice(
    'period',
    PERIODS.map(({ value }) => value),
  );
  const overview = useApi('get', '/api/v1/overview', { params: { query: { period } } }, LIVE);
  const picker = (
    <SegmentedControl size="xs" aria-label="Period" data={[...PERIODS]} value={period} onChange={setPeriod} />
  );
  return (
    <Page title="Overview">
      <Loaded query={overview}>
        {(figures) =>
          Object.values(figures.mappings).every((mappings) => mappings === 0) ? (
            <FirstSteps connections={figures.connections} />
          ) : (
            <>
              <Tiles figures={figures} />
              <Grid>
                <Grid.Col span={{ base: 12, lg: 8 }}>
                  <Panel title="Rows read" about={totalsOf(figures)} actions={picker} padded>
                    <RowsChart
                      intervals={figures.intervals}
                      withHours={period !== 'month'}
                      withDays={period !== 'day'}
                    />
                  </Panel>
                </Grid.Col>
                <Grid.Col span={{ base: 12, lg: 4 }} display="grid">
                  <Queues figures={figures} />
                </Grid.Col>
              </Grid>
              <Attention />
              <LatestRuns />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function totalsOf({ intervals }: Overview): ReactNode {
  const sum = (key: 'rows' | 'succeeded' | 'failed'): number => intervals.reduce((total, one) => total + one[key], 0);
  return (
    <>
      {count(sum('rows'), 'row')} · {count(sum('succeeded'), 'run')} succeeded,{' '}
      <Text span inherit c={sum('failed') > 0 ? 'var(--bad)' : undefined}>
        {number(sum('failed'))} failed
      </Text>
    </>
  );
}

function Tiles({ figures: { mappings } }: { figures: Overview }): ReactNode {
  const notes: [Health, string][] = [
    ['running', 'Under way or queued'],
    ['failed', 'No new run has started'],
    ['stale', 'No recent success'],
    ['healthy', mappings.new > 0 ? `And ${number(mappings.new)} not run yet` : 'Up to date'],
  ];
  return (
    <SimpleGrid cols={{ base: 2, md: 4 }}>
      {notes.map(([health, note]) => {
        const { icon: Icon, tone } = LOOKS[health];
        return (
          <Link key={health} to={`/mappings?health=${health}`} className="panel card-link">
            <Group p="md" justify="space-between" align="start" wrap="nowrap" gap={0}>
              <div>
                <Text fw={500}>{statusLabel(health)}</Text>
                <div className="figure">{number(mappings[health])}</div>
                <Text size="xs" c="dimmed">
                  {note}
                </Text>
              </div>
              <div className="icon-tile" data-tone={mappings[health] > 0 ? tone : 'quiet'}>
                <Icon />
              </div>
            </Group>
          </Link>
        );
      })}
    </SimpleGrid>
  );
}

function Queues({ figures: { queues, runs } }: { figures: Overview }): ReactNode {
  const unserved = queues?.filter(({ workers }) => workers === 0) ?? [];
  return (
    <Panel title="Queues and workers" about={`${count(runs.running, 'run')} under way, ${number(runs.queued)} queued`}>
      {queues && (
        <DataTable
          label="Queues"
          rows={queues}
          columns={[
            { title: 'Queue', cell: ({ role }) => sentence(role) },
            { title: 'Waiting', right: true, cell: ({ waiting }) => number(waiting) },
            { title: 'Active', right: true, cell: ({ active }) => number(active) },
            { title: 'Workers', right: true, cell: ({ workers }) => workers ?? '–' },
          ]}
        />
      )}
      <Stack p="md" gap="xs">
        {!queues && <Notice tone="bad">Redis cannot be reached, so jobs wait.</Notice>}
        {unserved.map(({ role }) => (
          <Notice key={role} tone="warn">
            No {role} is connected, so runs wait.
          </Notice>
        ))}
        {queues && unserved.length === 0 && (
          <Text size="xs" c="dimmed" lh={1.5}>
            Extractors read partitions from sources. Loaders write them to targets and commit.
          </Text>
        )}
      </Stack>
    </Panel>
  );
}

function Attention(): ReactNode {
  const failed = useApi('get', '/api/v1/mapping-statuses', { params: { query: { failing: 'true', limit: 5 } } }, LIVE);
  const stale = useApi('get', '/api/v1/mapping-statuses', { params: { query: { health: 'stale', limit: 5 } } }, LIVE);
  const total = (failed.data?.total ?? 0) + (stale.data?.total ?? 0);
  const rows = [failed, stale].flatMap(({ data }) => data?.items ?? []);
  return (
    <Panel title="Needs attention" about={total > rows.length && `The first ${rows.length} of ${number(total)}`}>
      <Loaded query={failed}>
        {() => (
          <DataTable
            label="Failed and stale mappings"
            rows={rows}
            empty={
              <Group p="md" gap="xs" c="dimmed">
                <CheckCircleIcon fill="var(--good)" /> No mapping has failed or gone stale.
              </Group>
            }
            columns={[
              {
                title: 'Mapping',
                width: '24%',
                cell: ({ name }) => <NameLink to={pathOf('mapping', name)}>{name}</NameLink>,
              },
              {
                title: 'Health',
                width: 130,
                cell: ({ health, failedRun }) => (
                  <Group gap={4}>
                    {health === 'running' && failedRun && <StatusBadge status="failed" />}
                    <StatusBadge status={health} />
                  </Group>
                ),
              },
              {
                title: 'Error',
                cell: ({ failedRun, follow }) => (
                  <Text lineClamp={2} className="wraps">
                    {sentence(follow?.errors[0]?.message ?? whyFailed(failedRun))}
                  </Text>
                ),
              },
              {
                title: 'Last success',
                right: true,
                cell: ({ succeededAt }) => (succeededAt ? <Ago at={succeededAt} /> : 'Never'),
              },
              {
                title: 'Last run',
                head: null,
                right: true,
                cell: ({ lastRun, failedRun }) => {
                  const run = failedRun ?? lastRun;
                  return run && <NameLink to={pathOf('run', run.id)}>See run</NameLink>;
                },
              },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}

/** A retry replaces the error of the run that it repeats. */
function whyFailed(run: Run | null): string {
  if (!run) return '–';
  return run.status === 'failed' && run.error ? run.error.message : 'a run failed, and its retry has not succeeded';
}

function LatestRuns(): ReactNode {
  const runs = useApi('get', '/api/v1/runs', { params: { query: { limit: 8, topLevel: 'true' } } }, LIVE);
  return (
    <Panel title="Latest runs" actions={<NameLink to="/runs">All runs</NameLink>}>
      <Loaded query={runs}>
        {({ items }) => (
          <RunsTable
            runs={items}
            empty={
              <Empty icon={HistoryIcon} title="Nothing has run yet">
                Open a mapping and press Run.
              </Empty>
            }
          />
        )}
      </Loaded>
    </Panel>
  );
}
