import { Text } from '@mantine/core';
import { Fragment, type ReactNode } from 'react';
import type { RunDetail } from '../api/types';
import { DataTable } from '../ui/data-table';
import { bytes, count, number, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { type Status, StatusBadge } from '../ui/status';
import { durationOf, isUnfinished } from './runs-table';

const STEPS = {
  plan: 'Fixes the bounds and partitions',
  extract: 'From the source to staging',
  ingest: 'From staging to a work table',
  apply: 'Changes the target and commits',
} satisfies Record<RunDetail['steps'][number]['step'], string>;

export function Timeline({ run }: { run: RunDetail }): ReactNode {
  // A run has no steps if it never started, or if another run of its atomic workflow did its work.
  if (run.steps.length === 0 && !isUnfinished(run)) return null;
  const endOf = (at: string | null): number => (at ? Date.parse(at) : Date.now());
  const start = Math.min(...run.steps.map(({ startedAt }) => Date.parse(startedAt)));
  const length = Math.max(1, ...run.steps.map(({ finishedAt }) => endOf(finishedAt) - start));
  const share = (ms: number): string => `${(100 * ms) / length}%`;
  return (
    <Panel title="Timeline" padded>
      <div className="timeline">
        {Object.entries(STEPS).map(([step, about]) => {
          const time = run.steps.find((one) => one.step === step);
          const from = time ? Date.parse(time.startedAt) : 0;
          return (
            <Fragment key={step}>
              <div>
                <Text fw={500}>{sentence(step)}</Text>
                <Text size="xs" c="dimmed" visibleFrom="xs">
                  {about}
                </Text>
              </div>
              <div className="track">
                {time && (
                  <span
                    data-failed={(run.status === 'failed' && time.finishedAt === run.finishedAt) || undefined}
                    style={{
                      left: `min(${share(from - start)}, 100% - 6px)`,
                      width: `max(6px, ${share(endOf(time.finishedAt) - from)})`,
                    }}
                  />
                )}
              </div>
              <Text ta="right" c={time ? undefined : 'dimmed'} className="one-line">
                {time ? durationOf(time) : '–'}
              </Text>
            </Fragment>
          );
        })}
      </div>
    </Panel>
  );
}

/** No total is known beforehand, so each bar is measured against the largest partition. */
export function Partitions({ run }: { run: RunDetail }): ReactNode {
  const { partitions } = run;
  const most = Math.max(1, ...partitions.map(({ rows }) => rows));
  const loaded = partitions.filter(({ status }) => status === 'loaded').length;
  const isAbandoned = ['failed', 'cancelled'].includes(run.status);
  const share = `${number(loaded)} of ${count(partitions.length, 'partition')}`;
  // A partition is loaded into a work table, which only the commit applies to the target.
  const about = isAbandoned ? `${share} had reached the work table when the run stopped` : `${share} loaded`;
  const statusOf = (status: (typeof partitions)[number]['status']): Status => {
    if (isUnfinished(run) || status === 'failed') return status;
    if (!isAbandoned) return 'loaded';
    return status === 'loaded' ? 'staged' : 'cancelled';
  };
  return (
    <Panel title="Partitions" about={about}>
      <DataTable
        label="Partitions"
        rows={partitions}
        maxHeight={440}
        columns={[
          { title: 'Partition', cell: ({ label }) => <span className="wraps">{label}</span> },
          {
            title: 'Status',
            width: 140,
            cell: ({ status }) => <StatusBadge status={statusOf(status)} />,
          },
          {
            title: 'Progress',
            width: '30%',
            cell: ({ status, rows, loadedRows }) => {
              // A partition's size is unknown until it is extracted, so the size of the largest is used until then.
              const whole = status === 'extracted' || status === 'loading' ? Math.max(rows, 1) : most;
              const width = (part: number): string => `${status === 'loaded' ? 100 : (100 * part) / whole}%`;
              return (
                <div className="track">
                  <span data-faint style={{ width: width(rows) }} />
                  <span style={{ width: width(loadedRows) }} />
                </div>
              );
            },
          },
          { title: 'Extracted', right: true, cell: ({ rows }) => number(rows) },
          { title: 'Loaded', right: true, cell: ({ loadedRows }) => number(loadedRows) },
          { title: 'Size', right: true, cell: (partition) => bytes(partition.bytes) },
        ]}
      />
    </Panel>
  );
}
