import { PauseIcon, PlayIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { api } from '../api/client';
import type { ListedSchedule } from '../api/types';
import { useAction } from '../api/use-action';
import { useIs } from '../shell/caller';
import { RowButton } from '../ui/row-button';

export function PauseScheduleButton({ schedule: { name, kind, paused } }: { schedule: ListedSchedule }): ReactNode {
  const params = { path: { name }, query: { kind } };
  const steer = useAction(
    () => api.POST(`/api/v1/schedules/{name}/${paused ? 'resume' : 'pause'}` as const, { params }),
    { done: paused ? 'Schedule resumed' : 'Schedule paused' },
  );
  return (
    useIs('operator') && (
      <RowButton
        verb={paused ? 'Resume' : 'Pause'}
        subject={`the ${kind === 'verify' ? 'comparison' : 'schedule'} of ${name}`}
        icon={paused ? PlayIcon : PauseIcon}
        loading={steer.isPending}
        onClick={() => steer.mutate()}
      />
    )
  );
}
