import { SegmentedControl, Text } from '@mantine/core';
import { keepPreviousData } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useApi } from '../api/client';
import { DataTable } from '../ui/data-table';
import { bytes, dateTime, duration, number, shortNumber } from '../ui/format';
import { Panel } from '../ui/page';
import { Loaded } from '../ui/states';
import { useChoice } from '../ui/use-param';
import { Chart, ChartValues, type Point } from './chart';

const PERIODS = { minutes: '10 minutes', hour: '1 hour', day: '1 day' };
const POLL_MS = 5000;

const lag = (seconds: number): string => duration(seconds * 1000);
const rate = (perSecond: number): string => number(Number(perSecond.toFixed(perSecond < 10 ? 1 : 0)));

export function FollowCharts({ mapping }: { mapping: string }): ReactNode {
  const [period = 'minutes', setPeriod] = useChoice('period', ['minutes', 'hour', 'day'] as const);
  const history = useApi(
    'get',
    '/api/v1/mappings/{name}/follow/history',
    { params: { path: { name: mapping }, query: { period } } },
    { refetchInterval: POLL_MS, placeholderData: keepPreviousData },
  );
  const slotBytes = history.data?.slotBytes ?? null;
  const choices = Object.entries(PERIODS).map(([value, label]) => ({ value, label }));
  return (
    <Panel
      title="Lag and changes"
      about={slotBytes !== null && `Its replication slot keeps ${bytes(slotBytes)} of the source's log.`}
      actions={<SegmentedControl size="xs" aria-label="Period" data={choices} value={period} onChange={setPeriod} />}
    >
      <Loaded query={history}>
        {({ points, ...span }) => {
          if (points.length === 0)
            return (
              <Text c="dimmed" p="md">
                Nothing has been recorded yet. The first values come within seconds.
              </Text>
            );
          const series = (field: 'lagSeconds' | 'changesPerSecond', say: (value: number) => string): Series => {
            const values = points.map((point) => point[field]);
            return {
              points: points.map(({ at, [field]: value }) => ({ at, value, label: `${dateTime(at)}: ${say(value)}` })),
              summary: `Latest ${say(values.at(-1) ?? 0)}, highest ${say(Math.max(...values))}`,
            };
          };
          const shared = { span, ends: [`${PERIODS[period]} ago`, 'Now'] as [string, string] };
          return (
            <>
              <div className="charts">
                <Chart
                  title="Lag"
                  least={2}
                  format={(seconds) => `${shortNumber(seconds)} s`}
                  {...series('lagSeconds', lag)}
                  {...shared}
                />
                <Chart
                  title="Changes a second"
                  least={2}
                  format={shortNumber}
                  {...series('changesPerSecond', rate)}
                  {...shared}
                />
              </div>
              <ChartValues>
                <DataTable
                  label="Lag and changes over time"
                  rows={points.toReversed()}
                  isGrid
                  maxHeight={300}
                  columns={[
                    { title: 'From', cell: ({ at }) => dateTime(at) },
                    { title: 'Lag', right: true, cell: ({ lagSeconds }) => lag(lagSeconds) },
                    { title: 'Changes a second', right: true, cell: (point) => rate(point.changesPerSecond) },
                  ]}
                />
              </ChartValues>
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

interface Series {
  points: Point[];
  summary: string;
}
