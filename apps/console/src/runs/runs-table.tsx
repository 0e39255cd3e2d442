import { ActionIcon, Group, Text } from '@mantine/core';
import { AlertIcon, ChevronDownIcon, ChevronRightIcon, WorkflowIcon } from '@primer/octicons-react';
import { useQueries } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { api, bodyOf } from '../api/client';
import type { Run } from '../api/types';
import { DataTable } from '../ui/data-table';
import { count, duration, number } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { StatusBadge, statusOfRun } from '../ui/status';
import { Ago, useTicking } from '../ui/time';

/** A run with more children shows the rest on its own page. */
const CHILDREN_SHOWN = 50;
const INDENT = 44;

type ListedRun = Run & { depth: number };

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

/** Lists the runs, each of the opened ones followed by its children. */
function useWithChildren(runs: Run[], opened: string[]): ListedRun[] {
  const details = useQueries({
    queries: opened.map((id) => ({
      queryKey: ['children', id],
      queryFn: () =>
        bodyOf(api.GET('/api/v1/runs/{id}/tables', { params: { path: { id }, query: { limit: CHILDREN_SHOWN } } })),
      refetchInterval: 2000,
    })),
  });
  const listed = (run: Run, depth: number): ListedRun[] => {
    const children = details[opened.indexOf(run.id)]?.data?.items.flatMap((child) => child.run ?? []) ?? [];
    return [{ ...run, depth }, ...children.flatMap((child) => listed(child, depth + 1))];
  };
  return runs.flatMap((run) => listed(run, 0));
}

export function RunsTable({ runs, empty, pageSize }: { runs: Run[]; empty?: ReactNode; pageSize?: number }): ReactNode {
  useTicking(runs.some(isUnfinished));
  const [opened, setOpened] = useState<string[]>([]);
  const listed = useWithChildren(runs, opened);
  const opener = (id: string, mapping: string): ReactNode => {
    const isOpen = opened.includes(id);
    return (
      <ActionIcon
        variant="subtle"
        color="gray"
        size="sm"
        aria-label={`The runs within ${mapping}`}
        aria-expanded={isOpen}
        onClick={() => setOpened(isOpen ? opened.filter((other) => other !== id) : [...opened, id])}
      >
        {isOpen ? <ChevronDownIcon /> : <ChevronRightIcon />}
      </ActionIcon>
    );
  };
  const counted = ({ status, rows }: Run, value: number): string =>
    status === 'succeeded' || rows.read > 0 ? number(value) : '–';
  return (
    <DataTable
      label="Runs"
      rows={listed}
      keyOf={({ id, depth }) => `${depth} ${id}`}
      empty={empty}
      pageSize={pageSize}
      columns={[
        {
          title: 'Run of',
          cell: ({ id, mapping, workflow, kind, warnings, options, cleared, hasChildren, depth }) => (
            <Group gap={6} wrap="nowrap" c="dimmed" miw={160} pl={depth * INDENT}>
              {hasChildren && opener(id, mapping)}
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
          cell: (run) => <StatusBadge status={run.verification?.result ?? statusOfRun(run)} />,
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
