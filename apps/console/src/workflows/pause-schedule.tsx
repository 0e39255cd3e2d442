import { Button } from '@mantine/core';
import { PauseIcon, PlayIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api } from '../api/client';
import type { ListedSchedule } from '../api/types';
import { useAction } from '../api/use-action';
import { useIs } from '../shell/caller';

export function PauseScheduleButton({ schedule: { name, kind, paused } }: { schedule: ListedSchedule }): ReactNode {
  const verb = paused ? 'Resume' : 'Pause';
  const params = { path: { name }, query: { kind } };
  const steer = useAction(
    () => api.POST(`/api/v1/schedules/{name}/${paused ? 'resume' : 'pause'}` as const, { params }),
    { done: paused ? 'Schedule resumed' : 'Schedule paused' },
  );
  const Icon = paused ? PlayIcon : PauseIcon;
  return (
    useIs('operator') && (
      <Button
        variant="default"
        size="compact-sm"
        fz="xs"
        aria-label={`${verb} the ${kind === 'verify' ? 'comparison' : 'schedule'} of ${name}`}
        leftSection={<Icon size={14} />}
        loading={steer.isPending}
        onClick={() => steer.mutate()}
      >
        {verb}
      </Button>
    )
  );
}
