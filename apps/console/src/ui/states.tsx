import { Button, Group, Skeleton, Stack, Text } from '@mantine/core';
import { AlertIcon, CheckCircleIcon, type Icon, InfoIcon, StopIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { ApiError, messageOf } from '../api/client';
import { forConsole } from './advice';
import { sentence } from './format';

const NOTICE_ICONS = { good: CheckCircleIcon, bad: StopIcon, warn: AlertIcon, busy: InfoIcon };

interface NoticeProps {
  tone: keyof typeof NOTICE_ICONS;
  title?: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone, title, action, children }: NoticeProps): ReactNode {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div className="notice wide" data-tone={tone} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon />
      <Stack gap={4} flex={1} miw={0} className="wraps">
        {title && <Text fw={600}>{title}</Text>}
        {children}
      </Stack>
      {action}
    </div>
  );
}

export function Warnings({ title = 'Warnings', items = [] }: { title?: string; items?: string[] }): ReactNode {
  if (items.length === 0) return null;
  return (
    <Notice tone="warn" title={title}>
      <ul className="points">
        {items.map((item, index) => (
          <li key={index}>{forConsole(item)}</li>
        ))}
      </ul>
    </Notice>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => unknown }): ReactNode {
  const titles: Record<number, string> = {
    0: 'No answer',
    403: 'Not allowed',
    404: 'Not found',
    502: 'The connection failed',
  };
  const action = retry && (
    <Button variant="default" size="xs" onClick={() => retry()}>
      Try again
    </Button>
  );
  return (
    <Notice
      tone="bad"
      title={(error instanceof ApiError && titles[error.status]) || 'That did not work'}
      action={action}
    >
      {sentence(messageOf(error))}
    </Notice>
  );
}

export function Loading(): ReactNode {
  return (
    <Stack p="md" gap="md" role="status" aria-label="Loading">
      {['35%', '90%', '70%'].map((width) => (
        <Skeleton key={width} h={14} w={width} />
      ))}
    </Stack>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: unknown; refetch: () => unknown };
  children: (data: T) => ReactNode;
}

/** Shows a query's data, its error or a loading indicator. Old data stays visible if a refresh fails. */
export function Loaded<T>({ query: { data, error, refetch }, children }: LoadedProps<T>): ReactNode {
  return (
    <>
      {error ? (
        <div className="inset">
          <Failure error={error} retry={refetch} />
        </div>
      ) : (
        data === undefined && <Loading />
      )}
      {data !== undefined && children(data)}
    </>
  );
}

interface EmptyProps {
  icon: Icon;
  title: string;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, actions, children }: EmptyProps): ReactNode {
  return (
    <Stack align="center" gap={4} px="md" py={40} ta="center">
      <div className="icon-tile" data-tone="quiet" data-large>
        <Icon size={24} />
      </div>
      <Text fw={600} mt="xs">
        {title}
      </Text>
      {children && (
        <Text c="dimmed" maw={440}>
          {children}
        </Text>
      )}
      {actions && (
        <Group gap="xs" mt="sm">
          {actions}
        </Group>
      )}
    </Stack>
  );
}
