import { Button } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { PlayIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { api, byName, messageOf } from '../api/client';
import { useAction } from '../api/use-action';
import { count, sentence } from '../ui/format';
import { heldFor, useCarefulStart } from './use-careful-start';

/** Starts a run of each mapping, and opens the list of runs. One that is refused does not keep the others back. */
export function RunManyButton({ names }: { names: string[] }): ReactNode {
  const navigate = useNavigate();
  const startAll = useAction(
    async () => {
      const refusals: string[] = [];
      for (const name of names) {
        await api.POST('/api/v1/mappings/{name}/runs', byName(name)).catch((error: unknown) => {
          refusals.push(`${name}: ${sentence(messageOf(error))}`);
        });
      }
      if (refusals.length === 0) return;
      const title = `${count(refusals.length, 'mapping')} did not start`;
      notifications.show({ color: 'red', title, message: refusals.slice(0, 3).join('. '), autoClose: false });
    },
    { leave: () => navigate('/runs') },
  );
  const { start, isPending, question } = useCarefulStart(
    async () => (await heldFor()).filter(({ mapping }) => names.some((name) => `${mapping}.`.startsWith(`${name}.`))),
    () => names,
    startAll,
  );
  return (
    <>
      <Button leftSection={<PlayIcon />} loading={isPending} onClick={() => start()}>
        Run {count(names.length, 'mapping')}
      </Button>
      {question}
    </>
  );
}
