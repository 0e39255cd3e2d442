import { Box, Button, Code, Group, Modal, Stack, Text } from '@mantine/core';
import { useHotkeys, useWindowEvent } from '@mantine/hooks';
import { type ReactNode, useEffect, useRef } from 'react';
import { useBlocker, useLocation, useNavigate } from 'react-router';
import { ApiError, messageOf, queryClient } from '../api/client';
import type { FieldError } from '../api/types';
import { useAction } from '../api/use-action';
import { sentence } from '../ui/format';
import { pathOf } from '../ui/links';
import { type Draft, FormContext } from './draft';
import type { JsonSchema } from './json-schema';
import type { Fields } from './paths';

const ERRORS_SHOWN = 3;

/** Options for a navigation that must not ask about unsaved changes. */
export const SKIP_LEAVE_GUARD = { state: { skipsLeaveGuard: true } };

interface EditorProps {
  kind: 'connection' | 'mapping' | 'workflow';
  draft: Draft;
  schema: JsonSchema;
  readOnly?: boolean;
  isNew?: boolean;
  save: (value: Fields) => Promise<{ name?: string }>;
  /** Errors that were found while the user typed. */
  errors?: FieldError[];
  /** Controls to show beside the save button. */
  actions?: ReactNode;
  children: ReactNode;
}

/** Provides the draft to its fields, saves it, and asks before the user leaves unsaved changes. */
export function Editor({
  kind,
  draft,
  schema,
  readOnly = false,
  isNew = false,
  save,
  errors = [],
  actions,
  children,
}: EditorProps): ReactNode {
  const navigate = useNavigate();
  const latest = useRef(draft.value);
  useEffect(() => {
    latest.current = draft.value;
  });
  const saving = useAction(
    async (value: Fields) => {
      const { name = '' } = await save(value);
      if (isNew) return name;
      // The saved definition is fetched before the draft is reset, so that the form does not briefly show the old
      // values.
      await queryClient.refetchQueries({ queryKey: ['get', `/api/v1/${kind}s/{name}`], type: 'active' });
      // What was typed while the save was under way stays, as a further change.
      if (latest.current === value) draft.reset();
      return name;
    },
    {
      done: `${sentence(kind)} ${isNew ? 'created' : 'saved'}`,
      quiet: true,
      leave: isNew ? (name) => navigate(pathOf(kind, name), SKIP_LEAVE_GUARD) : undefined,
    },
  );
  const refusal = saving.variables === draft.value ? saving.error : null;
  const unreadable = Object.entries(draft.unreadable).flatMap(([path, message]) => (message ? { path, message } : []));
  const shown = [...unreadable, ...(refusal ? errorsOf(refusal) : draft.isChanged ? errors : [])];
  const isOpen = !readOnly && (isNew || draft.isChanged);
  const submit = (): void => {
    if (isOpen && unreadable.length === 0 && !saving.isPending) saving.mutate(draft.value);
  };
  useHotkeys([['mod+S', submit]], [], true);

  return (
    <FormContext value={{ ...draft, schema, readOnly, errors: shown }}>
      {children}
      {isOpen && (
        <Group className="panel save-bar" gap="xs" role="region" aria-label="Changes">
          <Box flex="1 1 240px" miw={0} aria-live="polite">
            {shown.length === 0 && <Text c="dimmed">{isNew ? 'Not saved yet' : 'Unsaved changes'}</Text>}
            {shown.slice(0, ERRORS_SHOWN).map(({ path, message }, index) => (
              <Text key={index} c="var(--bad)" className="wraps">
                {path ? (
                  <>
                    <Code>{path}</Code> {message}
                  </>
                ) : (
                  sentence(message)
                )}
              </Text>
            ))}
          </Box>
          {actions}
          {!isNew && (
            <Button variant="default" onClick={draft.reset}>
              Discard
            </Button>
          )}
          <Button loading={saving.isPending} disabled={unreadable.length > 0} onClick={submit}>
            {isNew ? `Create ${kind}` : 'Save'}
          </Button>
        </Group>
      )}
      <LeaveGuard isChanged={draft.isChanged} isUnreadable={unreadable.length > 0} />
    </FormContext>
  );
}

/** Refuses a name that cannot be part of a URL: an empty one, or dots that the browser would resolve as a path. */
export function requireName(name: string): string {
  if (!['', '.', '..'].includes(name)) return name;
  throw new ApiError(400, { errors: [{ path: 'name', message: name ? 'must be more than dots' : 'is required' }] });
}

function errorsOf(error: unknown): FieldError[] {
  return error instanceof ApiError && error.errors.length > 0
    ? error.errors
    : [{ path: '', message: messageOf(error) }];
}

/** Asks before changes are lost. The draft survives a switch of tabs, but YAML that could not be parsed does not. */
function LeaveGuard({ isChanged, isUnreadable }: { isChanged: boolean; isUnreadable: boolean }): ReactNode {
  const { pathname } = useLocation();
  const blocker = useBlocker(({ currentLocation, nextLocation, historyAction }) =>
    nextLocation.pathname === currentLocation.pathname
      ? isUnreadable && nextLocation.search !== currentLocation.search
      : isChanged && (historyAction === 'POP' || !nextLocation.state?.skipsLeaveGuard),
  );
  const lost =
    blocker.location?.pathname === pathname
      ? 'The YAML has a mistake, so your latest changes to it'
      : 'Your changes on this page';
  useWindowEvent('beforeunload', (event) => isChanged && event.preventDefault());
  return (
    <Modal opened={blocker.state === 'blocked'} onClose={() => blocker.reset?.()} title={<b>Leave without saving?</b>}>
      <Stack>
        <Text>{lost} will be lost.</Text>
        <Group justify="end" gap="xs">
          <Button variant="default" data-autofocus onClick={() => blocker.reset?.()}>
            Stay
          </Button>
          <Button color="red" onClick={() => blocker.proceed?.()}>
            Leave
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
