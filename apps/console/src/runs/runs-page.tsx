import { Select } from '@mantine/core';
import { HistoryIcon } from '@primer/octicons-react';
import { keepPreviousData } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useApi } from '../api/client';
import type { Run } from '../api/types';
import { Page, Panel } from '../ui/page';
import { Pager, usePaging } from '../ui/pager';
import { Empty, Loaded } from '../ui/states';
import { statusLabel } from '../ui/status';
import { useChoice } from '../ui/use-param';
import { RunsTable } from './runs-table';

const STATUSES: Run['status'][] = ['running', 'queued', 'succeeded', 'failed', 'cancelled'];

export function RunsPage(): ReactNode {
  const [status, setStatus] = useChoice('status', STATUSES);
  const data = [{ value: '', label: 'Any status' }, ...STATUSES.map((value) => ({ value, label: statusLabel(value) }))];
  return (
    <Page
      title="Runs"
      about="Newest first. The runs of a workflow or a wildcard are grouped under it."
      actions={
        <Select
          aria-label="Status"
          w={150}
          allowDeselect={false}
          data={data}
          value={status ?? ''}
          onChange={setStatus}
        />
      }
    >
      <RunList status={status} />
    </Page>
  );
}

export function RunList({ mapping, status }: { mapping?: string; status?: Run['status'] }): ReactNode {
  const paging = usePaging(mapping, status);
  const query = { ...paging.query, mapping, status, topLevel: mapping === undefined ? 'true' : undefined };
  const runs = useApi(
    'get',
    '/api/v1/runs',
    { params: { query } },
    { refetchInterval: 2000, placeholderData: keepPreviousData },
  );
  const empty = (
    <Empty icon={HistoryIcon} title={status ? `No ${status} runs` : 'No runs yet'}>
      {!status && 'Runs are listed here, whoever starts them.'}
    </Empty>
  );
  return (
    <Panel>
      <Loaded query={runs}>
        {({ items, next }) => (
          <>
            <RunsTable runs={items} empty={empty} />
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
