import { Box, Loader, Select, Stack, Text } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { keepPreviousData } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { ApiError, useApi } from '../api/client';
import type { FileSettings, MappingStatus } from '../api/types';
import { SampleRows } from '../connections/sample-rows';
import { count, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { Failure, Loaded, Loading, Notice, Warnings } from '../ui/states';
import { ExistingMappings, isInside, readsFile, stemOf } from './existing-mappings';
import { LoadPanel } from './load-panel';
import { ReadingFacts } from './reading-facts';
import { ReadingForm } from './reading-form';

interface FileProps {
  connection: string;
  file: string;
}

/** Shows how a file that is in a connection's folder is read, and loads it, with its mapping if it has one. */
export function FileSteps({ connection, file }: FileProps): ReactNode {
  const [wantsNew, setWantsNew] = useState(false);
  const query = { connection, search: stemOf(file), limit: 1000 };
  const statuses = useApi('get', '/api/v1/mapping-statuses', { params: { query } }, { gcTime: 0 });
  return (
    <Loaded query={statuses}>
      {({ items }) => {
        const existing = wantsNew ? [] : items.filter((status) => readsFile(status, connection, file));
        const [first] = existing;
        return (
          <>
            <Reading key={first?.name} connection={connection} file={file} saved={first} />
            {first && <ExistingMappings items={existing} onNew={() => setWantsNew(true)} />}
          </>
        );
      }}
    </Loaded>
  );
}

/** With `saved`, it only shows the file as that mapping reads it. */
function Reading({ connection, file, saved }: FileProps & { saved?: MappingStatus }): ReactNode {
  const source = saved?.mapping.source;
  const [table, setTable] = useState(isInside(source?.table ?? '', file) ? source?.table : undefined);
  const [typed, setSettings] = useState<FileSettings>(source?.file ?? {});
  const [settings] = useDebouncedValue(typed, 400);
  const preview = useApi(
    'post',
    '/api/v1/connections/{name}/files/{file}/preview',
    { params: { path: { name: connection, file } }, body: { table, settings } },
    { placeholderData: keepPreviousData, gcTime: 0 },
  );
  const { data } = preview;
  const error: unknown = preview.error;
  const errors = error instanceof ApiError ? error.errors : [];
  // Only what the preview shows may be loaded.
  const isCurrent = typed === settings && !preview.isFetching && !error;
  const sample = data?.sample;
  return (
    <>
      <Panel
        title="2. How it is read"
        about={sample && `${count(sample.columns.length, 'column')}, ${count(sample.rows.length, 'row')} shown`}
        actions={preview.isFetching && <Loader size="xs" role="status" aria-label="Reading the file" />}
      >
        <Stack p="md">
          {saved && (
            <Text c="dimmed" className="wraps">
              With the settings of {saved.name}.
            </Text>
          )}
          {!saved && data && data.tables.length > 1 && (
            <Select
              label="Sheet or file inside"
              maw={420}
              allowDeselect={false}
              data={data.tables}
              value={table ?? data.table}
              onChange={(value) => setTable(value ?? undefined)}
            />
          )}
          {sample?.reading && <ReadingFacts reading={sample.reading} />}
          {!saved && <ReadingForm file={file} value={typed} errors={errors} onChange={setSettings} />}
          {error !== null && errors.length === 0 && <Failure error={error} retry={preview.refetch} />}
          {data?.error && (
            <Notice tone="bad" title="The file cannot be read in this way">
              {sentence(data.error.message)}
            </Notice>
          )}
          <Warnings title="Check these" items={sample?.warnings} />
        </Stack>
        {preview.isPending && <Loading />}
        {sample && (
          <Box className="panel-foot" p={0}>
            <SampleRows label={`First rows of ${file}`} sample={sample} />
          </Box>
        )}
      </Panel>
      {!saved && (
        <LoadPanel
          connection={connection}
          table={data?.table ?? file}
          settings={settings}
          isReadable={isCurrent && Boolean(sample)}
        />
      )}
    </>
  );
}
