import { Anchor, Box, Group, Stack, Text, Title } from '@mantine/core';
import { useDocumentTitle } from '@mantine/hooks';
import { ChevronLeftIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';

interface PageProps {
  title: string;
  about?: ReactNode;
  badge?: ReactNode;
  parent?: { label: string; to: string };
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, badge, parent, actions, children }: PageProps): ReactNode {
  useDocumentTitle(`${title} · Millrace`);
  return (
    <Stack gap="md" maw={1280} mx="auto">
      <Group justify="space-between" align="end" mb={4}>
        <Box miw={0} flex="1 1 280px">
          {parent && (
            <Anchor component={Link} to={parent.to} c="dimmed" ml={-4}>
              <ChevronLeftIcon /> {parent.label}
            </Anchor>
          )}
          <Group gap="sm">
            <Title order={1}>{title}</Title>
            {badge}
          </Group>
          {about && (
            <Text c="dimmed" className="wraps">
              {about}
            </Text>
          )}
        </Box>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}

interface PanelProps {
  title?: string;
  about?: ReactNode;
  actions?: ReactNode;
  /** Adds padding, for content that is not a table. */
  padded?: boolean;
  children: ReactNode;
}

export function Panel({ title, about, actions, padded, children }: PanelProps): ReactNode {
  return (
    <section className="panel" aria-label={title}>
      {title && (
        <Group className="panel-head" justify="space-between" gap="xs">
          <Box miw={0} flex="1 1 160px">
            <Title order={2} className="wraps">
              {title}
            </Title>
            {about && (
              <Text c="dimmed" size="xs">
                {about}
              </Text>
            )}
          </Box>
          {actions && <Group gap="xs">{actions}</Group>}
        </Group>
      )}
      {padded ? <Box p="md">{children}</Box> : children}
    </section>
  );
}
