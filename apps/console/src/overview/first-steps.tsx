import { Button, Code, Group, Stack, Text, Title } from '@mantine/core';
import { CheckIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useIs } from '../shell/caller';
import { Panel } from '../ui/page';

export function FirstSteps({ connections }: { connections: number }): ReactNode {
  const isAdmin = useIs('admin');
  const steps = [
    {
      title: 'Connect a source',
      about: 'A database, a folder of files or a web service.',
      verb: 'Add a source',
      to: '/new/connection',
    },
    {
      title: 'Connect a target',
      about: 'Where the rows go. A DuckDB file needs no server.',
      verb: 'Add a target',
      to: '/new/connection',
    },
    {
      title: 'Pick the tables',
      about: 'Millrace proposes a mapping for each, with its key, cursor and split.',
      verb: 'Generate mappings',
      to: '/generate',
    },
  ];
  const current = Math.min(connections, steps.length - 1);
  return (
    <Panel>
      <Stack maw={680} mx="auto" px="md" py={48} gap="lg">
        <div>
          <Title order={2} fz="xl">
            Move your first table
          </Title>
          <Text c="dimmed" mt={4}>
            {isAdmin
              ? 'There are no mappings yet. It takes three steps.'
              : 'There are no mappings yet. An admin can make them in three steps.'}
          </Text>
        </div>
        {steps.map(({ title, about, verb, to }, index) => (
          <Group key={title} wrap="nowrap">
            <div className="icon-tile" data-tone={index < current ? 'good' : 'busy'}>
              {index < current ? <CheckIcon aria-label="Done" /> : <b>{index + 1}</b>}
            </div>
            <Stack gap={0} flex={1}>
              <Text fw={600}>{title}</Text>
              <Text c="dimmed">{about}</Text>
            </Stack>
            {isAdmin && index === current && (
              <Button component={Link} to={to}>
                {verb}
              </Button>
            )}
          </Group>
        ))}
        <Text c="dimmed">
          If you have a project file, send it with <Code>millrace apply</Code>.
        </Text>
      </Stack>
    </Panel>
  );
}
