import { Group, Text } from '@mantine/core';
import { AlertIcon, WorkflowIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import type { Run } from '../api/types';
import { DataTable } from '../ui/data-table';
import { count, duration, number } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { StatusBadge } from '../ui/status';
import { Ago, useTicking } from '../ui/time';

export function isUnfinished({ status }: Run): boolean {
  return status === 'queued' || status === 'running';
}

export function durationOf({ startedAt, finishedAt }: Pick<Run, 'startedAt' | 'finishedAt'>): string {
  return startedAt ? duration((finishedAt ? Date.parse(finishedAt) : Date.now()) - Date.parse(startedAt)) : '–';
}

export function optionsInWords({ recreateTarget, range }: NonNullable<Run['options']>): string {
  if (!range) return recreateTarget ? 'recreate the target' : 'empty the target';
  const bounds = [range.from !== undefined && `from ${range.from}`, range.to !== undefined && `below ${range.to}`];
  return `load again ${bounds.filter(Boolean).join(' and ')}`;
}

export function RunsTable({ runs, empty, pageSize }: { runs: Run[]; empty?: ReactNode; pageSize?: number }): ReactNode {
  useTicking(runs.some(isUnfinished));
  const counted = ({ status, rows }: Run, value: number): string =>
    status === 'succeeded' || rows.read > 0 ? number(value) : '–';
  return (
    <DataTable
      label="Runs"
      rows={runs}
      keyOf={({ id }) => id}
      empty={empty}
      pageSize={pageSize}
      columns={[
        {
          title: 'Run of',
          cell: ({ id, mapping, workflow, kind, warnings, options, cleared }) => (
            <Group gap={6} wrap="nowrap" c="dimmed" miw={160}>
              <NameLink to={pathOf('run', id)}>{mapping}</NameLink>
              {workflow && <WorkflowIcon size={14} aria-label="A workflow" />}
              {kind && (
                <Text span size="xs">
                  {kind === 'verify' ? 'comparison' : 'followed'}
                </Text>
              )}
              {options && (
                <Text span size="xs" title={cleared === undefined ? undefined : `${count(cleared, 'row')} cleared`}>
                  {optionsInWords(options)}
                </Text>
              )}
              {warnings.length > 0 && (
                <span title={warnings.join('\n')}>
                  <AlertIcon size={14} fill="var(--warn)" aria-label={count(warnings.length, 'warning')} />
                </span>
              )}
            </Group>
          ),
        },
        {
          title: 'Status',
          cell: ({ status, verification }) => <StatusBadge status={verification?.result ?? status} />,
        },
        { title: 'Read', right: true, cell: (run) => counted(run, run.rows.read) },
        {
          title: 'Changed',
          right: true,
          cell: (run) => counted(run, run.rows.inserted + run.rows.updated + run.rows.deleted),
        },
        {
          title: 'Rejected',
          right: true,
          cell: (run) => (
            <Text span c={run.rows.rejected > 0 ? 'var(--warn)' : 'dimmed'}>
              {counted(run, run.rows.rejected)}
            </Text>
          ),
        },
        { title: 'Duration', right: true, cell: durationOf },
        { title: 'Started', right: true, cell: ({ startedAt }) => <Ago at={startedAt} /> },
      ]}
    />
  );
}
