import { Box, Grid, Stack, Text, UnstyledButton } from '@mantine/core';
import { EyeIcon, LockIcon, TableIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { ApiError, useApi } from '../api/client';
import { tableLabel, useTables } from '../api/lists';
import type { ListedTable } from '../api/types';
import { useIs } from '../shell/caller';
import { count, number } from '../ui/format';
import { Panel } from '../ui/page';
import { contains, SearchBox } from '../ui/search-box';
import { Empty, Loaded, Warnings } from '../ui/states';
import { useParam } from '../ui/use-param';
import { SampleRows } from './sample-rows';

const TABLES_SHOWN = 300;
const ROWS_SHOWN = 25;

/** `mayBeNew` is set for a file or a folder that a load would create. */
export function TableBrowser({ connection, mayBeNew }: { connection: string; mayBeNew: boolean }): ReactNode {
  const tables = useTables(connection);
  const [search, setSearch] = useState('');
  const [picked, pick] = useParam('table');
  const mayRead = useIs('operator');
  const all = tables.data ?? [];
  if (mayBeNew && tables.error instanceof ApiError && tables.error.status === 404) {
    return (
      <Panel>
        <Empty icon={TableIcon} title="Nothing is at this path yet">
          The first load into it creates it. To read from it, correct the path under Settings.
        </Empty>
      </Panel>
    );
  }
  if (all.length === 0)
    return (
      <Panel>
        <Loaded query={tables}>{() => <Empty icon={TableIcon} title="This connection has no tables" />}</Loaded>
      </Panel>
    );
  const found = all.filter((table) => contains(tableLabel(table), search));
  const open = all.find((table) => tableLabel(table) === picked);
  return (
    <Grid>
      <Grid.Col span={{ base: 12, md: 3 }}>
        <Panel>
          <Box p="xs">
            <SearchBox label="Find a table" value={search} onChange={setSearch} />
          </Box>
          <Stack gap={0} px="xs" pb="xs" mah={560} className="scrolls">
            {found.slice(0, TABLES_SHOWN).map((table, index) => (
              <UnstyledButton
                key={index}
                className="pick-row"
                aria-pressed={table === open}
                onClick={() => pick(tableLabel(table))}
              >
                {table.kind === 'view' ? <EyeIcon aria-label="View" /> : <TableIcon />}
                <span className="wraps">{tableLabel(table)}</span>
              </UnstyledButton>
            ))}
          </Stack>
          <Text className="panel-foot" size="xs" c="dimmed">
            {number(Math.min(found.length, TABLES_SHOWN))} of {count(all.length, 'table')}
          </Text>
        </Panel>
      </Grid.Col>
      <Grid.Col span={{ base: 12, md: 9 }} miw={0}>
        {open && mayRead ? (
          <Sample connection={connection} table={open} />
        ) : (
          <Panel>
            {mayRead ? (
              <Empty icon={TableIcon} title="Pick a table">
                Its columns and first rows are shown here.
              </Empty>
            ) : (
              <Empty icon={LockIcon} title="Only operators and admins see rows" />
            )}
          </Panel>
        )}
      </Grid.Col>
    </Grid>
  );
}

function Sample({ connection, table }: { connection: string; table: ListedTable }): ReactNode {
  const sample = useApi('get', '/api/v1/connections/{name}/tables/{table}', {
    params: { path: { name: connection, table: table.name }, query: { schema: table.schema, limit: ROWS_SHOWN } },
  });
  const about =
    sample.data &&
    `${count(sample.data.columns.length, 'column')} · ${sample.data.rows.length < ROWS_SHOWN ? '' : 'the first '}${count(sample.data.rows.length, 'row')}`;
  return (
    <Stack>
      <Warnings items={sample.data?.warnings} />
      <Panel title={tableLabel(table)} about={about}>
        <Loaded query={sample}>{(found) => <SampleRows label="First rows" sample={found} />}</Loaded>
      </Panel>
    </Stack>
  );
}
