import { Button } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { PlugIcon } from '@primer/octicons-react';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api, ApiError, bodyOf, byName, messageOf } from '../api/client';
import type { Connection } from '../api/types';
import type { JsonSchema } from '../forms/json-schema';
import { inFormWords, labelOfPath } from '../forms/messages';
import type { Fields } from '../forms/paths';
import { sentence } from '../ui/format';

/** Tests a stored connection, given by its name, or a draft. */
export function TestButton({ subject, schema }: { subject: string | Fields; schema: JsonSchema }): ReactNode {
  const test = useMutation({
    async mutationFn() {
      const { error, warnings = [] } = await bodyOf(
        typeof subject === 'string'
          ? api.POST('/api/v1/connections/{name}/test', byName(subject))
          : api.POST('/api/v1/drafts/connection', { body: subject as Connection }),
      );
      if (error) throw new Error(error.message);
      return warnings;
    },
    onSuccess: ([warning]) =>
      notifications.show(
        warning
          ? { color: 'yellow', title: 'Nothing is there yet', message: warning, autoClose: 15_000 }
          : { color: 'green', message: 'The connection works' },
      ),
    onError: (error) =>
      notifications.show({
        color: 'red',
        title: 'The test failed',
        message: whyFailed(error, schema),
        autoClose: 15_000,
      }),
  });
  return (
    <Button variant="default" leftSection={<PlugIcon />} loading={test.isPending} onClick={() => test.mutate()}>
      Test
    </Button>
  );
}

export function whyFailed(error: unknown, schema: JsonSchema): string {
  if (!(error instanceof ApiError) || error.errors.length === 0) return sentence(messageOf(error));
  return error.errors
    .map(({ path, message }) => (path && `${labelOfPath(path)}: `) + inFormWords(message, schema))
    .join('. ');
}
