import { Button, Group, Radio, Stack, TextInput } from '@mantine/core';
import { useDidUpdate } from '@mantine/hooks';
import { type ReactNode, useState } from 'react';
import { api, byName, useApi } from '../api/client';
import type { RunOptions } from '../api/types';
import { useAction } from '../api/use-action';
import { Section } from '../forms/section';
import { TARGET_TREATMENTS } from '../runs/run-button';
import { useIs } from '../shell/caller';
import { Confirm } from '../ui/confirm';
import { Panel } from '../ui/page';
import { Loaded } from '../ui/states';

const STATE = '/api/v1/mappings/{name}/state';
const NEXT_RUN = '/api/v1/mappings/{name}/next-run';
const POLL_MS = 3000;

type Treatment = keyof typeof TARGET_TREATMENTS;

export function treatmentIn(options: RunOptions | undefined): Treatment | undefined {
  return (['recreateTarget', 'truncateTarget'] as const).find((key) => options?.[key]);
}

/** It is polled, since a run may use it up at any time. */
export function useHeld(mapping: string, enabled: boolean): Treatment | undefined {
  return treatmentIn(useApi('get', NEXT_RUN, byName(mapping), { enabled, refetchInterval: POLL_MS }).data);
}

export function NextRunPanel({ mapping, keepsPosition }: { mapping: string; keepsPosition: boolean }): ReactNode {
  const held = useApi('get', NEXT_RUN, byName(mapping));
  return (
    <Panel>
      {keepsPosition && (
        <Section title="Next value" about="The watermark, from which the next run goes on. It is kept in the target.">
          <div className="wide">
            <Watermark mapping={mapping} />
          </div>
        </Section>
      )}
      <Section title="Target" about="Holds for every run that starts, until one succeeds with it.">
        <div className="wide">
          <Loaded query={held}>{(options) => <Held mapping={mapping} held={treatmentIn(options) ?? 'none'} />}</Loaded>
        </div>
      </Section>
    </Panel>
  );
}

function Watermark({ mapping }: { mapping: string }): ReactNode {
  const isAdmin = useIs('admin');
  const state = useApi('get', STATE, byName(mapping));
  // Reading the watermark opens the target, so it is done again only once a run or a follower has committed.
  const status = useApi('get', '/api/v1/mappings/{name}/status', byName(mapping), { refetchInterval: POLL_MS }).data;
  useDidUpdate(() => void state.refetch(), [status?.lastRun?.finishedAt, status?.follow?.watermark]);
  const [typed, setTyped] = useState<string>();
  const set = useAction((watermark: string) => api.PUT(STATE, { ...byName(mapping), body: { watermark } }), {
    done: 'Watermark set',
  });
  const forget = { onSuccess: () => setTyped(undefined) };
  return (
    <Loaded query={state}>
      {({ watermark }) => (
        <Group align="end" gap="xs">
          <TextInput
            label="Watermark"
            className="mono-input"
            flex="1 1 240px"
            placeholder="None: the next run reads everything"
            readOnly={!isAdmin}
            value={typed ?? watermark ?? ''}
            onChange={(event) => setTyped(event.target.value)}
          />
          {isAdmin && (
            <>
              <Button
                variant="default"
                disabled={!typed || typed === watermark}
                loading={set.isPending}
                onClick={() => set.mutate(typed ?? '', forget)}
              >
                Set
              </Button>
              <Confirm
                verb="Reset"
                question="Reset the watermark?"
                done="Watermark reset"
                disabled={watermark === null}
                act={() => api.DELETE(STATE, byName(mapping)).then(forget.onSuccess)}
              >
                The next run reads everything. The target keeps its rows, so a load without a key adds them a second
                time.
              </Confirm>
            </>
          )}
        </Group>
      )}
    </Loaded>
  );
}

function Held({ mapping, held }: { mapping: string; held: Treatment | 'none' }): ReactNode {
  const isAdmin = useIs('admin');
  const [picked, pick] = useState<string>();
  useDidUpdate(() => pick(undefined), [held]);
  const way = picked ?? held;
  const hold = useAction(() => api.PUT(NEXT_RUN, { ...byName(mapping), body: way === 'none' ? {} : { [way]: true } }), {
    done: 'Saved for the next run',
  });
  return (
    <Stack className="wide" align="start">
      <Radio.Group label="On the next run" value={way} onChange={pick} readOnly={!isAdmin}>
        <Stack gap="sm" mt="xs">
          <Radio value="none" label="Load as usual" />
          {Object.entries(TARGET_TREATMENTS).map(([value, words]) => (
            <Radio key={value} value={value} {...words} />
          ))}
        </Stack>
      </Radio.Group>
      {isAdmin && (
        <Button variant="default" disabled={way === held} loading={hold.isPending} onClick={() => hold.mutate()}>
          Apply to the next run
        </Button>
      )}
    </Stack>
  );
}
