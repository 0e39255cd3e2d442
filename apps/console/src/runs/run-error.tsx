import { Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { Run } from '../api/types';
import { sentence } from '../ui/format';
import { Notice } from '../ui/states';

const EXPLANATIONS: Record<string, [what: string, remedy: string]> = {
  invalid_config: ['The mapping cannot run as it is', 'Change its settings, then retry.'],
  login_refused: ['The login was refused', "Check the connection's user and secret, then retry."],
  permission_denied: ['A permission is missing', 'Grant it, then retry.'],
  not_found: ['A table, column or file is missing', 'Put it back or correct its name in the mapping, then retry.'],
  disk_full: ['A disk is full', 'Make room, then retry.'],
  out_of_memory: ['Memory ran out', 'Give the process or the database more, then retry.'],
  bad_file: ['A file could not be read', "Mend the file or the connection's file settings, then retry."],
  bad_value: [
    'A value does not fit its column',
    'Mend it at the source, change the column, or let the mapping reject such rows.',
  ],
  duplicate_key: ['Two rows have the same key', 'Choose a key that is unique, or let the mapping reject such rows.'],
  empty_source: ['The source is empty', 'The mapping is set to fail then. Retry once the rows are there.'],
  too_many_rejects: [
    'Too many rows were rejected',
    "Mend them at the source or raise the mapping's limit, then retry.",
  ],
  source_changed: ['The source has changed', 'The message says what to do before a retry.'],
  superseded: ['Another run changed the target first', 'Start a new run if you still need one.'],
  timed_out: ['The run took too long', "Retry, or raise the mapping's timeout."],
  database_error: ['The database refused a statement', "The mapping's plan shows every statement."],
  service_error: ['The web service refused a request', 'Its own message is above.'],
  quota_exceeded: ["The web service's quota is used up", 'Retry when it is renewed.'],
  connection_failed: ['A server could not be reached', 'Test the connection, then retry.'],
};

interface RunErrorProps {
  error: NonNullable<Run['error']>;
  /** What to call a run that was not cancelled by a person. */
  title?: string;
}

export function RunError({ error: { code, message, retryable }, title = 'Cancelled' }: RunErrorProps): ReactNode {
  if (code === 'cancelled')
    return (
      <Notice tone="warn" title={title}>
        {sentence(message)}
      </Notice>
    );
  const [what, remedy] = EXPLANATIONS[code] ?? [
    'It failed',
    retryable ? 'Such an error is often temporary, so a retry may work.' : "The server's log may say more.",
  ];
  return (
    <Notice tone="bad" title={what}>
      <Text>{sentence(message)}</Text>
      <Text c="dimmed">
        {remedy} <span className="mono">({code})</span>
      </Text>
    </Notice>
  );
}
