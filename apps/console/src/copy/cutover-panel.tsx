import { Stack, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { api, byName } from '../api/client';
import type { Copy } from '../api/types';
import { RunError } from '../runs/run-error';
import { useIs } from '../shell/caller';
import { Confirm } from '../ui/confirm';
import { DataTable } from '../ui/data-table';
import { count, dateTime, number, sentence } from '../ui/format';
import { Panel } from '../ui/page';
import { Notice } from '../ui/states';
import { StatusBadge } from '../ui/status';
import { isCuttingOver } from './copy-words';

type Cutover = NonNullable<Copy['cutover']>;

export function CutoverPanel({ copy, isLoading }: { copy: Copy; isLoading: boolean }): ReactNode {
  const { name, cutover, cutOverAt } = copy;
  const begin = (repair: boolean) => () =>
    api.POST('/api/v1/mappings/{name}/cutover', { ...byName(name), body: { repair } });
  const button = { size: 'xs', disabled: isLoading || isCuttingOver(copy) };
  const actions = useIs('admin') && cutOverAt === null && (
    <>
      {cutover?.status === 'different' && (
        <Confirm {...button} verb="Repair and cut over" question={`Repair and cut over ${name}?`} act={begin(true)}>
          The rows that differ are first made equal to the source&apos;s, which may insert, update and delete rows of
          the target. If every table is then equal, no run loads them again.
        </Confirm>
      )}
      <Confirm {...button} verb="Cut over" question={`Cut over ${name}?`} act={begin(false)}>
        Stop the application and close its sessions first, since an open transaction cannot be seen. If every table is
        equal, the tables then belong to the application, and no run loads them again. Otherwise the copy goes on.
      </Confirm>
    </>
  );
  const tableOf = (mapping: string): string => mapping.slice(name.length + 1) || mapping;
  return (
    <Panel title="Cutover" about={cutover && `Begun ${dateTime(cutover.startedAt)}`} actions={actions}>
      <Stack p="md">
        {cutover ? (
          <Outcome copy={copy} cutover={cutover} changing={cutover.changing.map(tableOf)} />
        ) : (
          <Text c="dimmed">
            Once the application has stopped writing, a cutover loads what is missing and compares every table. Only if
            all are equal does it set the target&apos;s sequences{copy.hasSlot && ', drop the replication slot'} and end
            the copy.
          </Text>
        )}
        {cutover?.error && <RunError error={{ ...cutover.error, retryable: false }} />}
      </Stack>
      {cutover && cutover.unequal.length > 0 && (
        <DataTable
          label="Tables that are not equal"
          rows={cutover.unequal}
          pageSize={20}
          columns={[
            {
              title: 'Table',
              cell: ({ mapping, error }) => (
                <div className="wraps">
                  {tableOf(mapping)}
                  {error && (
                    <Text size="xs" c="dimmed">
                      {sentence(error.message)}
                    </Text>
                  )}
                </div>
              ),
            },
            { title: 'Result', cell: ({ result }) => <StatusBadge status={result} /> },
            ...(['missing', 'extra', 'different'] as const).map((kind) => ({
              title: sentence(kind),
              right: true,
              cell: ({ found }: Cutover['unequal'][number]) => number(found[kind]),
            })),
          ]}
        />
      )}
    </Panel>
  );
}

function Outcome({ copy, cutover, changing }: { copy: Copy; cutover: Cutover; changing: string[] }): ReactNode {
  const { status, compared, rows, droppedSlots } = cutover;
  const sizes = `${count(compared, 'table')}, ${count(rows, 'row')}`;
  if (status === 'running')
    return (
      <Notice tone="busy" title={compared === 0 ? 'Loading what is missing' : `Compared so far: ${sizes}`}>
        It goes on if you leave this page.
      </Notice>
    );
  if (status === 'equal')
    return (
      <Notice tone="good" title="Cut over: the application can now use the target">
        Every table is equal ({sizes}).{droppedSlots.map((slot) => ` Slot ${slot} is dropped.`)} Deleting this copy
        leaves its tables as they are.
      </Notice>
    );
  if (copy.cutOverAt !== null)
    return (
      <Notice tone="warn" title={`Cut over already, on ${dateTime(copy.cutOverAt)}`}>
        Nothing was loaded, and the tables could not all be shown to be still equal.
      </Notice>
    );
  if (status === 'interrupted')
    return (
      <Notice tone="warn" title="The cutover was interrupted">
        The server stopped before it had a result. Keep the application stopped, and cut over again.
      </Notice>
    );
  if (status === 'failed')
    return (
      <Notice tone="bad" title="The cutover failed">
        Do not let the application use the target yet. Mend the cause, and cut over again.
      </Notice>
    );
  const cause =
    status === 'writing'
      ? `The source is still being written to (${changing.join(', ')}). Stop the application, and try again.`
      : 'Some tables differ.';
  return (
    <Notice tone="bad" title="Not cut over">
      {cause} {copy.hasSlot ? 'The replication slot is kept, so the copy can go on.' : 'The copy can go on.'}
    </Notice>
  );
}
