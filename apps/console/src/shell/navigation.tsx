import {
  ActionIcon,
  Box,
  Group,
  Stack,
  Text,
  Tooltip,
  useComputedColorScheme,
  useMantineColorScheme,
} from '@mantine/core';
import {
  ArrowSwitchIcon,
  BookIcon,
  CalendarIcon,
  CopyIcon,
  DatabaseIcon,
  HistoryIcon,
  HomeIcon,
  type Icon,
  KeyIcon,
  LogIcon,
  MoonIcon,
  SignOutIcon,
  SunIcon,
  UploadIcon,
  WorkflowIcon,
  ZapIcon,
} from '@primer/octicons-react';
import { type ReactNode, use, useState } from 'react';
import { NavLink } from 'react-router';
import { storeToken } from '../api/token';
import { sentence } from '../ui/format';
import { Question } from '../ui/question';
import { CallerContext, useIs } from './caller';
import { UnsavedContext } from './unsaved';

type Entry = [label: string, to: string, icon: Icon, forAdmins?: true];

const GROUPS: Record<string, Entry[]> = {
  Watch: [
    ['Overview', '/', HomeIcon],
    ['Runs', '/runs', HistoryIcon],
    ['Schedules', '/schedules', CalendarIcon],
  ],
  Build: [
    ['Connections', '/connections', DatabaseIcon],
    ['Mappings', '/mappings', ArrowSwitchIcon],
    ['Workflows', '/workflows', WorkflowIcon],
    ['Generate', '/generate', ZapIcon, true],
    ['Copies', '/copies', CopyIcon],
    ['Upload', '/upload', UploadIcon, true],
  ],
  Access: [
    ['Tokens', '/tokens', KeyIcon, true],
    ['Audit log', '/audit', LogIcon, true],
  ],
};

export function Navigation(): ReactNode {
  const isAdmin = useIs('admin');
  return (
    <>
      <Stack gap="md" flex={1} px="sm" className="scrolls">
        {Object.entries(GROUPS).map(([title, entries]) => {
          const shown = entries.filter(([, , , forAdmins]) => isAdmin || !forAdmins);
          return (
            shown.length > 0 && (
              <Stack key={title} gap={2}>
                <Text size="xs" c="dimmed" px={10} pb={2}>
                  {title}
                </Text>
                {shown.map(([label, to, Icon]) => (
                  <NavLink key={to} to={to} end={to === '/'} className="nav-link">
                    <Icon /> {label}
                  </NavLink>
                ))}
              </Stack>
            )
          );
        })}
      </Stack>
      <Box p="sm">
        <a href="/docs" target="_blank" className="nav-link">
          <BookIcon /> API reference
        </a>
      </Box>
      <Account />
    </>
  );
}

function Account(): ReactNode {
  const { name, role } = use(CallerContext);
  const { hasUnsaved, setUnsaved } = use(UnsavedContext);
  const [isAsking, setAsking] = useState(false);
  const signOut = (): void => {
    setUnsaved(false);
    storeToken(null);
  };
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === 'dark' ? 'light' : 'dark';
  const button = (label: string, Icon: Icon, onClick: () => void): ReactNode => (
    <Tooltip label={label}>
      <ActionIcon variant="subtle" color="gray" aria-label={label} onClick={onClick}>
        <Icon />
      </ActionIcon>
    </Tooltip>
  );
  return (
    <Group className="panel-foot" gap={2} wrap="nowrap" py="sm" pl={22} pr="sm">
      <Box flex={1} miw={0}>
        <Text fw={500} size="xs" truncate title={name}>
          {name}
        </Text>
        <Text size="xs" c="dimmed">
          {sentence(role)}
        </Text>
      </Box>
      {button(`Use the ${other} theme`, other === 'dark' ? MoonIcon : SunIcon, () => setColorScheme(other))}
      {button('Sign out', SignOutIcon, hasUnsaved ? () => setAsking(true) : signOut)}
      <Question
        opened={isAsking}
        title="Sign out without saving?"
        verb="Sign out"
        refusal="Stay"
        onConfirm={signOut}
        onClose={() => setAsking(false)}
      >
        <Text>Your changes on this page will be lost.</Text>
      </Question>
    </Group>
  );
}
