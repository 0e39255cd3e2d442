import { Group, Select, Text, TextInput } from '@mantine/core';
import { useDebouncedValue, useInputState } from '@mantine/hooks';
import { AlertIcon, SearchIcon } from '@primer/octicons-react';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import type { WildcardTables } from '../api/types';
import { durationOf } from '../runs/runs-table';
import { DataTable } from '../ui/data-table';
import { count, number, sentence } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { StatusBadge, statusLabel, statusOfRun } from '../ui/status';
import { Ago } from '../ui/time';

type Counts = WildcardTables['counts'];
type Table = WildcardTables['items'][number];

const STATUSES = ['running', 'queued', 'succeeded', 'failed', 'cancelled', 'new'] as const;
const PHASES = { planning: 'Planning', transferring: 'Loading', applying: 'Committing', building: 'Building indexes' };

interface TableListProps {
  label: string;
  /** Identifies what `get` lists. The list is fetched anew when it changes. */
  source: string[];
  get: (query: { limit: number; after?: string; search?: string; status?: keyof Counts }) => Promise<WildcardTables>;
  /** A line below the list. */
  note?: string;
  /** Whether a run is known to be under way. */
  isBusy?: boolean;
}

/** Lists tables with their runs. The server searches and pages them, so that thousands are as quick as ten. */
export function TableList({ label, source, get, note, isBusy }: TableListProps): ReactNode {
  const [typed, setTyped] = useInputState('');
  const [search] = useDebouncedValue(typed, 150);
  const [status, setStatus] = useState<keyof Counts>();
  const paging = usePaging(search, status);
  const query = { ...paging.query, search: search || undefined, status };
  const tables = useQuery({
    queryKey: ['wildcard tables', ...source, isBusy, query],
    queryFn: () => get(query),
    placeholderData: keepPreviousData,
    refetchInterval({ state: { data } }) {
      if (isBusy || (data && data.counts.running + data.counts.queued > 0)) return 1000;
      // The tables of a wildcard that has never run come from its source.
      return data?.counts.new === 0 && 10_000;
    },
  });
  const counts = tables.data?.counts;
  const choices = STATUSES.flatMap((value) =>
    counts?.[value] || value === status
      ? { value, label: `${statusLabel(value)} (${number(counts?.[value] ?? 0)})` }
      : [],
  );
  return (
    <section className="panel" aria-label={label}>
      <Group className="panel-head" gap="xs">
        <TextInput
          type="search"
          aria-label="Find a table"
          placeholder="Find a table"
          maxLength={200}
          flex="0 1 260px"
          leftSection={<SearchIcon />}
          value={typed}
          onChange={setTyped}
        />
        <Select
          aria-label="Status of the tables"
          w={180}
          allowDeselect={false}
          data={[{ value: '', label: 'Any status' }, ...choices]}
          value={status ?? ''}
          onChange={(value) => setStatus(STATUSES.find((one) => one === value))}
        />
        {tables.data && <Summary {...tables.data} />}
      </Group>
      <Loaded query={tables}>
        {({ items, next, total }) => (
          <>
            <Rows label={label} items={items} />
            <Pager paging={paging} next={next} total={total} />
          </>
        )}
      </Loaded>
      {note && (
        <Text className="panel-foot" size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </section>
  );
}

function Summary({ counts, total }: WildcardTables): ReactNode {
  const all = STATUSES.reduce((sum, status) => sum + counts[status], 0);
  const unfinished = counts.running + counts.queued;
  const parts = [
    total === all ? count(all, 'table') : `${number(total)} of ${count(all, 'table')}`,
    counts.failed > 0 && `${number(counts.failed)} failed`,
    unfinished > 0 && `${number(all - unfinished)} done`,
  ];
  return (
    <Group ml="auto" gap="sm">
      <Text c="dimmed">{parts.filter(Boolean).join(', ')}</Text>
      {unfinished > 0 && (
        <div className="track" aria-hidden>
          <span style={{ width: `${(100 * (all - unfinished)) / all}%` }} />
        </div>
      )}
    </Group>
  );
}

function Rows({ label, items }: { label: string; items: Table[] }): ReactNode {
  const ended = ({ run }: Table, valueOf: (rows: NonNullable<Table['run']>['rows']) => number): string =>
    run?.status === 'succeeded' ? number(valueOf(run.rows)) : '–';
  return (
    <DataTable
      label={label}
      rows={items}
      keyOf={({ mapping }) => mapping}
      empty={<Empty icon={SearchIcon} title="No table matches" />}
      columns={[
        {
          title: 'Table',
          cell: ({ table, run }) => (
            <>
              {run ? <NameLink to={pathOf('run', run.id)}>{table}</NameLink> : <span className="wraps">{table}</span>}{' '}
              {run && run.warnings.length > 0 && (
                <span title={run.warnings.join('\n')}>
                  <AlertIcon size={14} fill="var(--warn)" aria-label={count(run.warnings.length, 'warning')} />
                </span>
              )}
              {run?.status === 'failed' && run.error && (
                <Text size="xs" c="dimmed" lineClamp={2} maw={480} className="wraps">
                  {sentence(run.error.message)}
                </Text>
              )}
            </>
          ),
        },
        {
          title: 'Status',
          cell: ({ run, progress }) => (
            <Group gap={6}>
              <StatusBadge status={run ? statusOfRun(run) : 'new'} />
              {progress && (
                <Text size="xs" c="dimmed">
                  {PHASES[progress.phase]}
                </Text>
              )}
            </Group>
          ),
        },
        {
          title: 'Read',
          right: true,
          cell: (table) => (table.progress ? number(table.progress.extracted) : ended(table, ({ read }) => read)),
        },
        {
          title: 'Changed',
          right: true,
          cell: (table) => ended(table, ({ inserted, updated, deleted }) => inserted + updated + deleted),
        },
        { title: 'Duration', right: true, cell: ({ run }) => (run ? durationOf(run) : '–') },
        { title: 'Started', right: true, cell: ({ run }) => <Ago at={run?.startedAt} /> },
      ]}
    />
  );
}
