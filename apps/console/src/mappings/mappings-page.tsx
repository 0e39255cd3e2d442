import { Button, Checkbox, Group, Select, Text } from '@mantine/core';
import { useDebouncedValue, useDidUpdate } from '@mantine/hooks';
import { AlertIcon, ArrowSwitchIcon, CalendarIcon, PlusIcon, SearchIcon, ZapIcon } from '@primer/octicons-react';
import { keepPreviousData } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { useApi } from '../api/client';
import type { Health, MappingStatus } from '../api/types';
import { RowRunButton } from '../runs/run-button';
import { RunManyButton } from '../runs/run-many-button';
import { useIs } from '../shell/caller';
import { DataTable } from '../ui/data-table';
import { count, labelOf } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { SearchBox } from '../ui/search-box';
import { Empty, Loaded } from '../ui/states';
import { StatusBadge, statusLabel, statusOfRun } from '../ui/status';
import { Ago } from '../ui/time';
import { useChoice, useParam } from '../ui/use-param';
import { TablesToggle, WildcardTables } from '../wildcards/wildcard-tables';
import { lagInWords, PauseButton } from './follow-panel';
import { type End, isWildcard, loadOf, sourcesOf, targetsOf } from './mapping-ends';

const HEALTHS: Health[] = ['running', 'failed', 'stale', 'healthy', 'new', 'cut_over'];

export function MappingsPage(): ReactNode {
  const actions = useIs('admin') && (
    <>
      <Button component={Link} to="/generate" variant="default" leftSection={<ZapIcon />}>
        Generate
      </Button>
      <Button component={Link} to="/new/mapping" leftSection={<PlusIcon />}>
        New mapping
      </Button>
    </>
  );
  return (
    <Page title="Mappings" about="What is loaded where, and how." actions={actions}>
      <MappingList />
    </Page>
  );
}

/** Whether its row is about to change, as after Run or Resume. */
function isChanging({ health, follow }: MappingStatus): boolean {
  return health === 'running' || follow?.state === 'waiting';
}

export function MappingList({ connection }: { connection?: string }): ReactNode {
  const [health, setHealth] = useChoice('health', HEALTHS);
  const [search, setSearch] = useParam('search');
  const [typed, setTyped] = useState(search ?? '');
  const [debounced] = useDebouncedValue(typed, 150);
  useDidUpdate(() => setSearch(debounced), [debounced]);
  useDidUpdate(() => {
    if ((search ?? '') !== debounced) setTyped(search ?? '');
  }, [search]);
  const paging = usePaging(health, search);
  const query = { ...paging.query, connection, health, search };
  const statuses = useApi(
    'get',
    '/api/v1/mapping-statuses',
    { params: { query } },
    {
      refetchInterval: ({ state }) => (state.data?.items.some(isChanging) ? 1500 : 5000),
      placeholderData: keepPreviousData,
    },
  );
  const [picked, setPicked] = useState<string[]>([]);
  const empty =
    health || search ? (
      <Empty icon={SearchIcon} title="No mapping matches">
        Try fewer words, or any health.
      </Empty>
    ) : (
      <Empty icon={ArrowSwitchIcon} title={connection ? 'No mapping uses this connection' : 'No mappings yet'}>
        Generate proposes one for each table of a source.
      </Empty>
    );
  return (
    <Panel>
      <Group className="panel-head" gap="xs">
        <SearchBox
          label="Search by name, table, tag or any setting"
          flex="0 1 380px"
          value={typed}
          onChange={setTyped}
        />
        <Select
          aria-label="Health"
          w={150}
          allowDeselect={false}
          data={[{ value: '', label: 'Any health' }, ...HEALTHS.map((value) => ({ value, label: statusLabel(value) }))]}
          value={health ?? ''}
          onChange={setHealth}
        />
        <Text c="dimmed" ml="auto" role="status">
          {statuses.data && count(statuses.data.total, 'mapping')}
        </Text>
        {picked.length > 0 && <RunManyButton names={picked} />}
      </Group>
      <Loaded query={statuses}>
        {({ items, next, total }) => (
          <>
            <Statuses items={items} empty={empty} picked={picked} onPick={setPicked} />
            <Pager paging={paging} next={next} total={total} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

interface StatusesProps {
  items: MappingStatus[];
  empty: ReactNode;
  /** The mappings to run together, which may be on other pages too. */
  picked: string[];
  onPick: (names: string[]) => void;
}

function Statuses({ items, empty, picked, onPick }: StatusesProps): ReactNode {
  const [opened, setOpened] = useState<string>();
  const runnable = items.flatMap(({ name, follow, health }) => (follow || health === 'cut_over' ? [] : name));
  const picker = (label: string, names: string[]): ReactNode => {
    const isPicked = names.length > 0 && names.every((name) => picked.includes(name));
    const others = picked.filter((name) => !names.includes(name));
    return (
      <Checkbox
        size="xs"
        aria-label={label}
        checked={isPicked}
        onChange={() => onPick(isPicked ? others : [...others, ...names])}
      />
    );
  };
  return (
    <DataTable
      label="Mappings"
      rows={items}
      keyOf={({ name }) => name}
      empty={empty}
      detailsOf={({ name }) => name === opened && <WildcardTables mapping={name} />}
      columns={[
        useIs('operator') && {
          title: 'Pick',
          head: picker('Pick all on this page', runnable),
          width: 32,
          isControl: true,
          cell: ({ name }) => runnable.includes(name) && picker(`Pick ${name}`, [name]),
        },
        {
          title: 'Name',
          cell: ({ name, held, mapping, mapping: { schedule } }) => (
            <Group gap={6} c="dimmed" miw={140}>
              <NameLink to={pathOf('mapping', name)}>{name}</NameLink>
              {isWildcard(mapping) && <TablesToggle mapping={name} opened={opened} onChange={setOpened} />}
              {schedule && (
                <span title={schedule.cron}>
                  <CalendarIcon size={14} aria-label="Scheduled" />
                </span>
              )}
              {held.length > 0 && (
                <span className="status" data-tone="warn" title={held.map(({ mapping }) => mapping).join('\n')}>
                  <AlertIcon size={12} /> Next run{' '}
                  {held.some(({ options }) => options.recreateTarget) ? 'recreates' : 'truncates'}
                </span>
              )}
            </Group>
          ),
        },
        { title: 'Source', cell: ({ mapping }) => <Ends ends={sourcesOf(mapping)} /> },
        { title: 'Target', cell: ({ mapping }) => <Ends ends={targetsOf(mapping)} /> },
        {
          title: 'Load',
          cell: ({ mapping }) =>
            [...new Set(targetsOf(mapping).map((end) => labelOf(loadOf(mapping, end))))].join(', '),
        },
        { title: 'Health', cell: (status) => <HealthCell status={status} /> },
        {
          title: 'Last run',
          cell: ({ lastRun }) =>
            lastRun ? (
              <NameLink to={pathOf('run', lastRun.id)}>
                {lastRun.startedAt ? <Ago at={lastRun.startedAt} /> : statusLabel(statusOfRun(lastRun))}
              </NameLink>
            ) : (
              '–'
            ),
        },
        {
          title: 'Run',
          head: null,
          right: true,
          cell: ({ name, follow }) =>
            follow ? (
              <PauseButton follow={follow} inRow />
            ) : (
              runnable.includes(name) && <RowRunButton kind="mapping" name={name} />
            ),
        },
      ]}
    />
  );
}

/** A followed mapping shows its state and its lag, and its health only if that is a worry. */
function HealthCell({ status: { health, follow } }: { status: MappingStatus }): ReactNode {
  if (!follow) return <StatusBadge status={health} />;
  return (
    <>
      <Group gap={4}>
        <StatusBadge status={follow.state} />
        {(health === 'stale' || health === 'failed') && <StatusBadge status={health} />}
      </Group>
      <Text size="xs" c="dimmed" className="one-line">
        {lagInWords(follow)} behind
      </Text>
    </>
  );
}

function Ends({ ends: [first, ...others] }: { ends: End[] }): ReactNode {
  const table = first?.table ?? (first?.fields.query === undefined ? undefined : 'a query');
  return (
    <Text truncate maw={260}>
      <Text span c="dimmed">
        {first?.connection}
        {table && ' / '}
      </Text>
      {table}
      {others.length > 0 && (
        <Text span c="dimmed">
          {' '}
          +{others.length}
        </Text>
      )}
    </Text>
  );
}
