import { Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Schedule } from '../api/types';
import { cronInWords } from './cron-in-words';

export function ScheduleWords({ cron, timeZone = 'UTC' }: Schedule): ReactNode {
  return (
    <>
      <Text>{cronInWords(cron)}</Text>
      <Text size="xs" c="dimmed">
        <span className="mono">{cron}</span> · {timeZone}
      </Text>
    </>
  );
}
