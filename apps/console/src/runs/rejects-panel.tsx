import { Button, Group, Text } from '@mantine/core';
import { CheckCircleIcon, DownloadIcon, LockIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api, bodyOf, useApi } from '../api/client';
import { useAction } from '../api/use-action';
import { isFields } from '../forms/paths';
import { useIs } from '../shell/caller';
import { DataTable } from '../ui/data-table';
import { labelOf } from '../ui/format';
import { NameLink, pathOf } from '../ui/links';
import { Panel } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { Value } from '../ui/values';

const ROWS_SHOWN = 100;

export function RejectsPanel({ mapping, run }: { mapping: string; run?: string }): ReactNode {
  const mayRead = useIs('operator');
  const path = { name: mapping };
  const rejects = useApi(
    'get',
    '/api/v1/mappings/{name}/rejects',
    { params: { path, query: { run, limit: ROWS_SHOWN } } },
    { enabled: mayRead },
  );
  const exporting = useAction(async () => {
    const csv = await bodyOf(
      api.GET('/api/v1/mappings/{name}/rejects.csv', { params: { path, query: { run } }, parseAs: 'blob' }),
    );
    download(csv, `${mapping}-rejects.csv`);
  });
  const exportButton = Boolean(rejects.data?.items.length) && (
    <Button
      variant="default"
      size="xs"
      leftSection={<DownloadIcon />}
      loading={exporting.isPending}
      onClick={() => exporting.mutate()}
    >
      Export as CSV
    </Button>
  );
  if (!mayRead)
    return (
      <Panel title="Rejected rows">
        <Empty icon={LockIcon} title="Only operators and admins see rows" />
      </Panel>
    );
  return (
    <Panel
      title="Rejected rows"
      about={rejects.data?.more && `The newest ${ROWS_SHOWN}. The export has all.`}
      actions={exportButton}
    >
      <Loaded query={rejects}>
        {({ items }) => (
          <DataTable
            label="Rejected rows"
            rows={items}
            maxHeight={520}
            empty={<Empty icon={CheckCircleIcon} title="No rejected rows are stored" />}
            columns={[
              { title: 'Kind', cell: ({ kind }) => <span className="one-line">{labelOf(kind ?? '')}</span> },
              { title: 'Column', cell: (row) => row.column_name ?? '–' },
              { title: 'Reason', width: '25%', cell: ({ reason }) => <span className="wraps">{reason}</span> },
              {
                title: 'Row',
                cell: (row) => <RowValues stored={row.row_values ?? ''} culprit={row.column_name} />,
              },
              !run && {
                title: 'Run',
                right: true,
                cell: (row) => (
                  <NameLink to={pathOf('run', row.run_id ?? '')}>
                    <span className="one-line">{row.rejected_at?.slice(0, 19)}</span>
                  </NameLink>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}

/** A row is stored as a JSON object of texts. Anything else is shown as it is. */
function RowValues({ stored, culprit }: { stored: string; culprit?: string | null }): ReactNode {
  const values = valuesIn(stored);
  if (!values)
    return (
      <Text className="mono wraps" lineClamp={6} miw={240}>
        {stored}
      </Text>
    );
  return (
    <Group gap="0 16px" miw={240}>
      {values.map(([name, value]) => (
        <Group key={name} gap={6} align="baseline" wrap="nowrap">
          <Text size="xs" c={name === culprit ? 'var(--bad)' : 'dimmed'}>
            {name}
          </Text>
          <Value text={value} />
        </Group>
      ))}
    </Group>
  );
}

function valuesIn(stored: string): [string, string | null][] | undefined {
  try {
    const row: unknown = JSON.parse(stored);
    const isOfTexts = isFields(row) && Object.values(row).every((value) => value === null || typeof value === 'string');
    return isOfTexts ? Object.entries(row as Record<string, string | null>) : undefined;
  } catch {
    return undefined;
  }
}

function download(content: Blob, name: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
