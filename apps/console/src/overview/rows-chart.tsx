import { Group, Tooltip } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Overview } from '../api/types';
import { roundUp } from '../charts/scale';
import { count, number, shortNumber } from '../ui/format';

interface RowsChartProps {
  intervals: Overview['intervals'];
  withHours: boolean;
  withDays: boolean;
}

export function RowsChart({ intervals, withHours, withDays }: RowsChartProps): ReactNode {
  const clock = new Intl.DateTimeFormat(undefined, {
    ...(withDays && { month: 'short', day: 'numeric' }),
    ...(withHours ? { hour: 'numeric', minute: '2-digit' } : { timeZone: 'UTC' }),
  });
  const top = roundUp(Math.max(10, ...intervals.map(({ rows }) => rows)));
  const marks = [0, 1, 2, 3].flatMap((third) => intervals[Math.round((third * (intervals.length - 1)) / 3)] ?? []);
  return (
    <div className="chart">
      <div className="chart-scale" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{shortNumber(value)}</span>
        ))}
      </div>
      <div className="chart-bars">
        {intervals.map(({ from, rows, succeeded, failed }) => {
          const label = `From ${clock.format(new Date(from))}: ${count(rows, 'row')}; ${count(succeeded, 'run')} succeeded, ${number(failed)} failed`;
          return (
            <Tooltip key={from} label={label} openDelay={0}>
              <div role="img" aria-label={label} data-failed={failed > 0 || undefined}>
                {rows > 0 && <span style={{ height: `max(2px, ${(100 * rows) / top}%)` }} />}
              </div>
            </Tooltip>
          );
        })}
      </div>
      <span />
      <Group justify="space-between" aria-hidden>
        {marks.map(({ from }) => (
          <span key={from}>{clock.format(new Date(from))}</span>
        ))}
      </Group>
    </div>
  );
}
