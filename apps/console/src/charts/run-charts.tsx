import { Group, Text } from '@mantine/core';
import { GraphIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { byName, useApi } from '../api/client';
import type { Run } from '../api/types';
import { DataTable } from '../ui/data-table';
import { count, dateTime, duration, number, shortNumber } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Panel } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { StatusBadge } from '../ui/status';
import { Ago } from '../ui/time';
import { Chart, ChartValues, type Point } from './chart';

type EndedRun = Pick<Run, 'id' | 'status' | 'rows' | 'startedAt' | 'finishedAt'>;

const secondsOf = (run: EndedRun): number =>
  (Date.parse(run.finishedAt ?? '') - Date.parse(run.startedAt ?? '')) / 1000;
const time = (seconds: number): string => duration(seconds * 1000);

export function RunCharts({ mapping }: { mapping: string }): ReactNode {
  const history = useApi('get', '/api/v1/mappings/{name}/history', byName(mapping), { refetchInterval: 5000 });
  return (
    <Loaded query={history}>
      {({ runs, comparison }) => (
        <>
          <Panel
            title="Rows and duration"
            about={runs.length > 0 && `The last ${count(runs.length, 'run')}. A red mark is a run that failed.`}
          >
            {runs.length > 0 ? <Charts runs={runs} /> : <Empty icon={GraphIcon} title="No run has ended yet" />}
          </Panel>
          <Panel title="Last comparison" padded>
            {comparison ? (
              <Group gap="sm">
                <StatusBadge status={comparison.result} />
                <Text>
                  <Ago at={comparison.finishedAt} />
                  {comparison.result !== 'failed' && `, ${count(comparison.differingRows, 'row')} differed`}
                </Text>
              </Group>
            ) : (
              <Text c="dimmed">The target has not been compared with the source yet.</Text>
            )}
          </Panel>
        </>
      )}
    </Loaded>
  );
}

function Charts({ runs }: { runs: EndedRun[] }): ReactNode {
  const series = (
    valueOf: (run: EndedRun) => number,
    say: (value: number) => string,
  ): { points: Point[]; summary: string } => {
    const values = runs.map(valueOf);
    return {
      points: runs.map((run) => ({
        at: run.startedAt ?? '',
        value: valueOf(run),
        label: `${dateTime(run.startedAt ?? '')}: ${say(valueOf(run))}, ${run.status}`,
        isFailed: run.status === 'failed',
      })),
      summary: `Latest ${say(values.at(-1) ?? 0)}, highest ${say(Math.max(...values))}`,
    };
  };
  const ends: [string, string] = [`One bar for each run since ${dateTime(runs[0]?.startedAt ?? '')}`, ''];
  return (
    <>
      <div className="charts">
        <Chart
          title="Rows read"
          least={10}
          format={shortNumber}
          ends={ends}
          {...series(({ rows }) => rows.read, number)}
        />
        <Chart
          title="Duration"
          least={1}
          format={(seconds) => `${shortNumber(seconds)} s`}
          ends={ends}
          {...series(secondsOf, time)}
        />
      </div>
      <ChartValues>
        <DataTable
          label="Rows and duration of each run"
          rows={runs.toReversed()}
          isGrid
          maxHeight={300}
          columns={[
            {
              title: 'Started',
              cell: ({ id, startedAt }) => <NameLink to={pathOf('run', id)}>{dateTime(startedAt ?? '')}</NameLink>,
            },
            { title: 'Status', cell: ({ status }) => <StatusBadge status={status} /> },
            { title: 'Rows read', right: true, cell: ({ rows }) => number(rows.read) },
            { title: 'Duration', right: true, cell: (run) => time(secondsOf(run)) },
          ]}
        />
      </ChartValues>
    </>
  );
}
