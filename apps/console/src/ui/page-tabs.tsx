import { Stack, Tabs } from '@mantine/core';
import type { ReactNode } from 'react';
import { useParam } from './use-param';

/** Renders tabs by their titles, and keeps the open one in the URL. A tab without content is left out. */
export function PageTabs({ tabs }: { tabs: Record<string, ReactNode> }): ReactNode {
  const shown = Object.entries(tabs).flatMap(([title, content]) =>
    content ? { id: title.toLowerCase().replaceAll(' ', '-'), title, content } : [],
  );
  const [chosen, open] = useParam('tab');
  return (
    <Tabs
      value={(shown.find(({ id }) => id === chosen) ?? shown[0])?.id}
      onChange={open}
      activateTabWithKeyboard={false}
    >
      <Tabs.List mb="md">
        {shown.map(({ id, title }) => (
          <Tabs.Tab key={id} value={id} fw={500}>
            {title}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {shown.map(({ id, content }) => (
        <Tabs.Panel key={id} value={id}>
          <Stack gap="md">{content}</Stack>
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}
