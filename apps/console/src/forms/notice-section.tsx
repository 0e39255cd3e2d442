import { Button } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { BellIcon } from '@primer/octicons-react';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { api, bodyOf } from '../api/client';
import { whyFailed } from '../connections/test-button';
import { useForm } from './draft';
import { Field } from './field';
import { ListField } from './list-field';
import { listIn } from './paths';
import { Section } from './section';

export function NoticeSection(): ReactNode {
  const { value, text, readOnly, schema } = useForm();
  const receivers = listIn(value, 'notify') as { url: string }[];
  const test = useMutation({
    async mutationFn() {
      const body = { name: text('name') || 'a new mapping', notify: receivers };
      const { results } = await bodyOf(api.POST('/api/v1/notices/test', { body }));
      const errors = results.flatMap(({ error }) => error ?? []);
      if (errors.length > 0) throw new Error(errors.join('; '));
    },
    onSuccess: () => notifications.show({ color: 'green', message: 'The test was delivered' }),
    onError: (error) =>
      notifications.show({
        color: 'red',
        title: 'The test was not delivered',
        message: whyFailed(error, schema),
        autoClose: 15_000,
      }),
  });
  return (
    <Section
      title="Notices"
      about="Tells Slack, Teams or a program of your own when it fails, and when it works again."
    >
      <ListField path="notify" noun="Receiver">
        {(receiver) => (
          <>
            <Field path={`${receiver}.url`} label="Webhook URL" required />
            <Field path={`${receiver}.on`} label="Events" />
            <Field path={`${receiver}.format`} label="Message format" />
          </>
        )}
      </ListField>
      {receivers.length > 0 && !readOnly && (
        <Button
          variant="default"
          size="xs"
          mr="auto"
          leftSection={<BellIcon />}
          loading={test.isPending}
          onClick={() => test.mutate()}
        >
          Send a test
        </Button>
      )}
    </Section>
  );
}
