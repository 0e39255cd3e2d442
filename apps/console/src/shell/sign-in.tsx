import { Button, Center, Checkbox, Code, PasswordInput, Stack, Text, Title } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useEffect } from 'react';
import { api, messageOf } from '../api/client';
import { storeToken, whyTokenWasDropped } from '../api/token';
import { sentence } from '../ui/format';
import { Notice } from '../ui/states';
import { Brand } from './brand';

export function SignIn({ hasUnsaved }: { hasUnsaved: boolean }): ReactNode {
  useEffect(() => {
    // The page behind this one keeps its title.
    if (!hasUnsaved) document.title = 'Sign in · Millrace';
  }, [hasUnsaved]);
  const reason = whyTokenWasDropped();
  const [typed, setTyped] = useInputState('');
  const [lasting, setLasting] = useInputState(false);
  const signIn = useMutation({
    async mutationFn(token: string) {
      if (!/^[!-~]+$/.test(token)) throw new Error('a token is one word of letters, digits and punctuation');
      await api.GET('/api/v1/whoami', { headers: { Authorization: `Bearer ${token}` } });
      storeToken(token, lasting);
    },
  });
  return (
    <Center component="main" mih="100dvh" p="md">
      <Stack w={400} maw="100%" gap="lg">
        <Center>
          <Brand />
        </Center>
        {(reason ?? hasUnsaved) && (
          <Notice tone="warn" title="You have been signed out">
            {reason && `${sentence(reason)}. `}
            {hasUnsaved && 'Your unsaved changes are still there when you sign in on this tab.'}
          </Notice>
        )}
        <form
          className="panel"
          onSubmit={(event) => {
            event.preventDefault();
            signIn.mutate(typed.trim());
          }}
        >
          <Stack p="xl">
            <Title order={1}>Sign in</Title>
            <PasswordInput
              label="API token"
              autoFocus
              autoComplete="current-password"
              value={typed}
              onChange={setTyped}
              error={signIn.error && sentence(messageOf(signIn.error))}
            />
            <Checkbox label="Stay signed in on this browser" checked={lasting} onChange={setLasting} />
            <Button type="submit" loading={signIn.isPending}>
              Sign in
            </Button>
          </Stack>
        </form>
        <Text c="dimmed" ta="center" size="xs" lh={1.8}>
          <Code>millrace serve</Code> shows a token on its first start, and keeps it in the data folder as{' '}
          <Code>api-token</Code>. An admin can make you one of your own.
        </Text>
      </Stack>
    </Center>
  );
}
