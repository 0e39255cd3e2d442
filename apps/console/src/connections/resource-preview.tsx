import { Button, Stack, Text } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { EyeIcon } from '@primer/octicons-react';
import { keepPreviousData } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { useApi } from '../api/client';
import type { Connection } from '../api/types';
import { useForm } from '../forms/draft';
import { type Fields, isFields, listIn, textIn } from '../forms/paths';
import { count } from '../ui/format';
import { Loading, Notice, Warnings } from '../ui/states';
import { SampleRows } from './sample-rows';
import { whyFailed } from './test-button';

const ROWS_SHOWN = 10;
const TYPING_PAUSE_MS = 700;

/** The first page of a resource of a `rest` connection, fetched again as its settings are edited. */
export function ResourcePreview({ index }: { index: number }): ReactNode {
  const { value, readOnly } = useForm();
  // The preview stops when the address or the login changes, or it would send secrets to a half-typed host.
  const place = JSON.stringify([value.url, value.auth]);
  const [startedFor, start] = useState<string>();
  if (readOnly) return null;
  const isLive = startedFor === place;
  return (
    <Stack className="wide" gap="xs">
      <Button
        variant="default"
        size="xs"
        mr="auto"
        leftSection={<EyeIcon />}
        aria-expanded={isLive}
        onClick={() => start(isLive ? undefined : place)}
      >
        Live preview
      </Button>
      {isLive && <FirstPage index={index} />}
    </Stack>
  );
}

function FirstPage({ index }: { index: number }): ReactNode {
  const { value, schema } = useForm();
  const [draft] = useDebouncedValue(value, TYPING_PAUSE_MS);
  const resources = listIn(draft, 'resources');
  const table = textIn(resources[index], 'name') ?? '';
  const needed = withParents(resources.slice(index, index + 1), resources);
  const body: Fields = {
    ...draft,
    description: undefined,
    tags: undefined,
    resources: needed.map((resource) => ({ ...resource, paging: firstPageOnly(resource, draft) })),
  };
  const { data, error, isFetching } = useApi(
    'post',
    '/api/v1/drafts/connection/rows',
    { params: { query: { table, limit: ROWS_SHOWN } }, body: body as Connection },
    { enabled: table !== '', placeholderData: keepPreviousData, retry: false, gcTime: 0 },
  );
  if (table === '') return <Text c="dimmed">Give the resource a name to see its first page.</Text>;
  // The server numbers the resources as they were sent.
  if (error) return <Notice tone="warn">{whyFailed(error, schema).replace(/Resources \d+( › |: )/g, '')}</Notice>;
  if (!data) return <Loading />;
  return (
    <>
      <Warnings items={data.warnings} />
      <div className="panel" aria-busy={isFetching}>
        <SampleRows label={`First page of ${table}`} sample={data} />
      </div>
      <Text size="xs" c="dimmed" role="status">
        {count(data.rows.length, 'row')} from the first page. It follows your changes, and nothing is saved.
      </Text>
    </>
  );
}

/** Keeps the paging, since a service may need its parameters for the first page too. */
function firstPageOnly(resource: Fields, connection: Fields): Fields {
  const paging = resource.paging ?? (resource.single ? undefined : connection.paging);
  return { type: 'none', ...(isFields(paging) && paging), maxPages: 1 };
}

/** Adds the resources that a placeholder such as `{tickets.id}` names. Others may be incomplete, and are left out. */
function withParents(chosen: Fields[], all: Fields[]): Fields[] {
  const text = JSON.stringify(chosen);
  const parents = all.filter((other) => !chosen.includes(other) && text.includes(`{${textIn(other, 'name')}.`));
  return parents.length === 0 ? chosen : withParents([...chosen, ...parents], all);
}
