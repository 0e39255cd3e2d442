import './charts.css';
import { Button, Group, Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { roundUp } from './scale';

export interface Point {
  at: string;
  value: number;
  /** Shown while the pointer is over it. */
  label: string;
  isFailed?: boolean;
}

interface ChartProps {
  title: string;
  /** Says in words what the chart shows, for everyone. */
  summary: string;
  points: Point[];
  /** The scale reaches at least this far, so that noise near zero does not fill the chart. */
  least: number;
  format: (value: number) => string;
  /** The labels of the left and the right end. */
  ends: [string, string];
  /** Draws a line over this span of time. Without it, each point is a bar. */
  span?: { from: string; to: string; stepSeconds: number };
}

export function Chart({ title, summary, points, least, format, ends, span }: ChartProps): ReactNode {
  const top = roundUp(Math.max(least, ...points.map(({ value }) => value)));
  return (
    <figure>
      <figcaption>
        <Text fw={500}>{title}</Text>
        <Text size="xs" c="dimmed">
          {summary}
        </Text>
      </figcaption>
      <div className="chart" role="img" aria-label={`${title}. ${summary}`}>
        <div className="chart-scale">
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{format(value)}</span>
          ))}
        </div>
        <div className="chart-bars">
          {span ? (
            <Line points={points} top={top} {...span} />
          ) : (
            points.map(({ value, label, isFailed }, index) => (
              <div key={index} title={label} data-failed={isFailed || undefined}>
                {value > 0 && <span style={{ height: `max(2px, ${(100 * value) / top}%)` }} />}
              </div>
            ))
          )}
        </div>
        <span />
        <Group justify="space-between" wrap="nowrap">
          <span>{ends[0]}</span>
          <span>{ends[1]}</span>
        </Group>
      </div>
    </figure>
  );
}

type LineProps = { points: Point[]; top: number } & NonNullable<ChartProps['span']>;

/** A time in which nothing was recorded is a gap in the line. */
function Line({ points, top, from, to, stepSeconds }: LineProps): ReactNode {
  const [start, length] = [Date.parse(from), Date.parse(to) - Date.parse(from)];
  const step = (100 * stepSeconds * 1000) / length;
  const xOf = (at: string): number => Math.max(0, (100 * (Date.parse(at) - start)) / length);
  const path = points.map(({ at, value }, index) => {
    const before = points[index - 1];
    const place = `${xOf(at).toFixed(2)},${(100 - (100 * value) / top).toFixed(2)}`;
    return before && xOf(at) - xOf(before.at) < 2.5 * step ? `L${place}` : `M${place}h0`;
  });
  return (
    <svg className="chart-line" viewBox="0 0 100 100" preserveAspectRatio="none">
      <path d={path.join('')} />
      {points.map(({ at, label }) => (
        <rect key={at} x={xOf(at) - step / 2} width={step} height={100}>
          <title>{label}</title>
        </rect>
      ))}
    </svg>
  );
}

/** Offers the values of a panel's charts as a table. */
export function ChartValues({ children }: { children: ReactNode }): ReactNode {
  const [isShown, setShown] = useState(false);
  return (
    <>
      <div className="panel-foot">
        <Button variant="default" size="compact-sm" fz="xs" aria-expanded={isShown} onClick={() => setShown(!isShown)}>
          {isShown ? 'Hide the values' : 'Show the values'}
        </Button>
      </div>
      {isShown && children}
    </>
  );
}
