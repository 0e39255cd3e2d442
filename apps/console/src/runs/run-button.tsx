import { Button, Group, Modal, Radio, Stack, TextInput } from '@mantine/core';
import { useDisclosure, useInputState } from '@mantine/hooks';
import { notifications } from '@mantine/notifications';
import { PlayIcon, SlidersIcon } from '@primer/octicons-react';
import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import { api, ApiError, bodyOf, byName } from '../api/client';
import type { RunOptions } from '../api/types';
import { useAction } from '../api/use-action';
import { useIs } from '../shell/caller';
import { pathOf } from '../ui/links';
import { RowButton } from '../ui/row-button';
import { heldFor, useCarefulStart } from './use-careful-start';

export const TARGET_TREATMENTS = {
  truncateTarget: { label: 'Truncate the target first', description: 'Removes all its rows, and keeps the watermark' },
  recreateTarget: { label: 'Recreate the target', description: 'Drops the table, makes it anew and reads everything' },
};

interface Runnable {
  kind: 'mapping' | 'workflow';
  name: string;
}

/** Starts a run and opens it, or opens the one that is in its way. */
function useStart({ kind, name }: Runnable): ReturnType<typeof useCarefulStart<RunOptions>> {
  const navigate = useNavigate();
  const action = useAction(
    async (body: RunOptions) => {
      try {
        return (await bodyOf(api.POST(`/api/v1/${kind}s/{name}/runs` as const, { ...byName(name), body }))).id;
      } catch (error) {
        if (!(error instanceof ApiError) || !error.runId) throw error;
        notifications.show({ message: 'Nothing was started, since this run has not ended yet', color: 'yellow' });
        return error.runId;
      }
    },
    { leave: (id) => navigate(pathOf('run', id)) },
  );
  // A run over a range leaves what is held for a later run.
  return useCarefulStart(
    async ({ range }: RunOptions) => (range ? [] : heldFor(name)),
    () => [name],
    action,
  );
}

export function RowRunButton(runnable: Runnable): ReactNode {
  const { start, isPending, question } = useStart(runnable);
  return (
    useIs('operator') && (
      <>
        <RowButton verb="Run" subject={runnable.name} icon={PlayIcon} loading={isPending} onClick={() => start({})} />
        {question}
      </>
    )
  );
}

export function RunButton({
  hasCursor,
  isUnsaved,
  ...runnable
}: Runnable & { hasCursor?: boolean; isUnsaved: boolean }): ReactNode {
  const { start, isPending, question } = useStart(runnable);
  const [opened, { open, close }] = useDisclosure();
  const [way, setWay] = useState('usual');
  const [from, setFrom] = useInputState('');
  const [to, setTo] = useInputState('');
  if (!useIs('operator')) return null;
  const ways: Record<string, RunOptions> = {
    truncateTarget: { truncateTarget: true },
    recreateTarget: { recreateTarget: true },
    range: { range: { from: from || undefined, to: to || undefined } },
  };
  return (
    <>
      <Button.Group>
        <Button
          title={isUnsaved ? 'Save or discard your changes first' : undefined}
          leftSection={<PlayIcon />}
          disabled={isUnsaved}
          loading={isPending}
          onClick={() => start({})}
        >
          Run
        </Button>
        <Button px={10} ml={1} aria-label="Run with options" disabled={isUnsaved} onClick={open}>
          <SlidersIcon />
        </Button>
      </Button.Group>
      <Modal opened={opened} onClose={close} title={<b>Run with options</b>}>
        <Stack>
          <Radio.Group label="For this run only" value={way} onChange={setWay}>
            <Stack gap="sm" mt="xs">
              <Radio value="usual" label="Load as usual" />
              {Object.entries(TARGET_TREATMENTS).map(([value, words]) => (
                <Radio key={value} value={value} {...words} />
              ))}
              {hasCursor && (
                <Radio
                  value="range"
                  label="Load a range of the cursor again"
                  description="Leaves the watermark where it is"
                />
              )}
            </Stack>
          </Radio.Group>
          {way === 'range' && (
            <Group grow>
              <TextInput label="From" value={from} onChange={setFrom} />
              <TextInput label="Up to, but without" value={to} onChange={setTo} />
            </Group>
          )}
          <Group justify="end" gap="xs">
            <Button variant="default" onClick={close}>
              Cancel
            </Button>
            <Button
              color={way in TARGET_TREATMENTS ? 'red' : undefined}
              loading={isPending}
              onClick={() => {
                close();
                start(ways[way] ?? {});
              }}
            >
              Start the run
            </Button>
          </Group>
        </Stack>
      </Modal>
      {question}
    </>
  );
}
