import { AppShell, Box, Burger, Container, Group } from '@mantine/core';
import { useDidUpdate, useDisclosure } from '@mantine/hooks';
import { type ReactNode, useRef, useState } from 'react';
import { Outlet, ScrollRestoration, useLocation } from 'react-router';
import { queryClient, useApi } from '../api/client';
import { useToken } from '../api/token';
import { Loaded } from '../ui/states';
import { Brand } from './brand';
import { CallerContext } from './caller';
import { Navigation } from './navigation';
import { SignIn } from './sign-in';
import { UnsavedContext } from './unsaved';

/**
 * Signing in happens at the address that was asked for, so a deep link survives it. A page with unsaved changes is only
 * hidden meanwhile, so that they survive it too.
 */
export function Shell(): ReactNode {
  const token = useToken();
  const [hasUnsaved, setUnsaved] = useState(false);
  const hasPage = token !== null || hasUnsaved;
  useDidUpdate(() => {
    if (!hasPage) queryClient.clear();
    else if (token !== null) void queryClient.invalidateQueries(undefined, { cancelRefetch: false });
  }, [token, hasPage]);
  return (
    <UnsavedContext value={{ hasUnsaved, setUnsaved }}>
      {token === null && <SignIn hasUnsaved={hasUnsaved} />}
      {hasPage && (
        <div hidden={token === null}>
          <SignedIn />
        </div>
      )}
    </UnsavedContext>
  );
}

function SignedIn(): ReactNode {
  const caller = useApi('get', '/api/v1/whoami');
  if (!caller.data)
    return (
      <Container component="main" size="sm" pt="xl">
        <Loaded query={caller}>{() => null}</Loaded>
      </Container>
    );
  return (
    <CallerContext value={caller.data}>
      <Frame />
    </CallerContext>
  );
}

function Frame(): ReactNode {
  const [menuIsOpen, menu] = useDisclosure();
  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  useDidUpdate(() => {
    menu.close();
    // As on a page that has just loaded, the keyboard starts from the top of the content.
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [pathname]);
  return (
    <AppShell
      header={{ height: { base: 52, sm: 0 } }}
      navbar={{ width: 232, breakpoint: 'sm', collapsed: { mobile: !menuIsOpen } }}
      padding={{ base: 'md', md: 'xl' }}
    >
      <a href="#content" className="skip-link">
        Skip to the content
      </a>
      <AppShell.Header hiddenFrom="sm">
        <Group h="100%" px="md">
          <Burger opened={menuIsOpen} onClick={menu.toggle} size="sm" aria-label="Menu" />
          <Brand />
        </Group>
      </AppShell.Header>
      <AppShell.Navbar pt="md" style={{ borderColor: 'var(--line)' }}>
        <Box px={20} pt={6} pb="lg" visibleFrom="sm">
          <Brand />
        </Box>
        <Navigation />
      </AppShell.Navbar>
      <AppShell.Main id="content" ref={main} tabIndex={-1}>
        <Outlet key={pathname} />
      </AppShell.Main>
      <ScrollRestoration />
    </AppShell>
  );
}
