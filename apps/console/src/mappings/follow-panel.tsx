import { Box, Button } from '@mantine/core';
import { PauseIcon, PlayIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api, byName } from '../api/client';
import type { Follow } from '../api/types';
import { useAction } from '../api/use-action';
import { useIs } from '../shell/caller';
import { bytes, duration, number, sentence, someOf } from '../ui/format';
import { Panel } from '../ui/page';
import { RowButton } from '../ui/row-button';
import { Notice, Warnings } from '../ui/states';
import { StatusBadge } from '../ui/status';
import { Ago } from '../ui/time';
import { Facts, Figures } from '../ui/values';

const TABLES_NAMED = 5;

export function lagInWords({ lagSeconds, lagBytes }: Follow): string {
  return `${duration(lagSeconds * 1000)}${lagBytes ? `, ${bytes(lagBytes)}` : ''}`;
}

/** Pauses the mapping, or resumes it if it is paused. `inRow` makes it small, for a table. */
export function PauseButton({ follow: { mapping, state }, inRow }: { follow: Follow; inRow?: boolean }): ReactNode {
  const isPaused = state === 'paused';
  const verb = isPaused ? 'Resume' : 'Pause';
  const steer = useAction(
    () => api.POST(`/api/v1/mappings/{name}/${isPaused ? 'resume' : 'pause'}` as const, byName(mapping)),
    { done: isPaused ? 'Mapping resumed' : 'Mapping paused' },
  );
  const Icon = isPaused ? PlayIcon : PauseIcon;
  const button = { loading: steer.isPending, onClick: () => steer.mutate() };
  if (!useIs('operator')) return null;
  if (inRow) return <RowButton verb={verb} subject={mapping} icon={Icon} {...button} />;
  return (
    <Button variant="default" leftSection={<Icon />} {...button}>
      {verb}
    </Button>
  );
}

export function FollowPanel({ follow }: { follow: Follow }): ReactNode {
  const { state, rows, loading, watermark } = follow;
  const facts = {
    State: <StatusBadge status={state} />,
    Lag: lagInWords(follow),
    'Last commit': follow.lastCommitAt && <Ago at={follow.lastCommitAt} />,
    Tables: number(follow.tables),
    'Being loaded': someOf(loading, TABLES_NAMED),
    Watermark: watermark && <span className="mono">{watermark}</span>,
    Worker: follow.worker,
  };
  const figures = (['inserted', 'updated', 'deleted', 'rejected'] as const).map((kind) => ({
    label: sentence(kind),
    value: rows[kind],
    tone: kind === 'rejected' ? ('warn' as const) : undefined,
  }));
  return (
    <>
      {state === 'paused' && (
        <Notice tone="warn" title="Following is paused">
          The target falls behind until it is resumed. A replication slot keeps the source&apos;s log meanwhile, which
          can fill its disk.
        </Notice>
      )}
      {state === 'waiting' && (
        <Notice tone="warn" title="No worker follows this mapping">
          A loader takes it within seconds, unless none is running or the mapping has an unfinished run.
        </Notice>
      )}
      <Warnings
        title="Errors that are being retried"
        items={follow.errors.map(({ mapping, message }) => `${mapping}: ${message}`)}
      />
      <Panel title="Following" about="The counts begin anew whenever a worker takes the mapping.">
        <Figures figures={[{ label: 'Batches', value: follow.batches }, ...figures]} />
        <Box className="panel-foot" p="md">
          <Facts facts={facts} />
        </Box>
      </Panel>
    </>
  );
}
