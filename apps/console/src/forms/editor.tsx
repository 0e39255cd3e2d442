import { Anchor, Box, Button, Group, Text } from '@mantine/core';
import { useDidUpdate, useHotkeys, useWindowEvent } from '@mantine/hooks';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { useBlocker, useLocation, useNavigate } from 'react-router';
import { ApiError, messageOf, queryClient } from '../api/client';
import type { FieldError } from '../api/types';
import { useAction } from '../api/use-action';
import { useLossQuestion } from '../runs/use-loss-question';
import { useReportUnsaved } from '../shell/unsaved';
import { sentence } from '../ui/format';
import { pathOf, useName } from '../ui/links';
import { Question } from '../ui/question';
import { ConflictDialog } from './conflict-dialog';
import { type Draft, FormContext, pathOfError } from './draft';
import type { JsonSchema } from './json-schema';
import { lossesOfSave } from './losses-of-save';
import { inFormWords, labelOfPath } from './messages';
import type { Fields } from './paths';
import { type DefinitionKind, EditConflict, replaceDefinition } from './replace';

const ERRORS_SHOWN = 3;

/** Options for a navigation that must not ask about unsaved changes. */
export const SKIP_LEAVE_GUARD = { state: { skipsLeaveGuard: true } };

interface EditorProps {
  kind: DefinitionKind;
  draft: Draft;
  schema: JsonSchema;
  readOnly?: boolean;
  isNew?: boolean;
  /** Creates a new definition. The editor itself replaces a stored one, which the page's address names. */
  save?: (value: Fields) => Promise<{ name?: string }>;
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
  const storedName = useName();
  const refetch = (): Promise<void> =>
    queryClient.refetchQueries({ queryKey: ['get', `/api/v1/${kind}s/{name}`], type: 'active' });
  const saving = useAction(
    async (value: Fields) => {
      if (isNew) return (await save?.(value))?.name ?? '';
      const stored = await replaceDefinition(kind, storedName, draft.base, value);
      // The saved definition is fetched before the draft is reset, so that the form does not briefly show the old
      // values.
      await refetch();
      // What was typed while the save was under way stays, as a further change.
      if (latest.current === value) draft.reset();
      else draft.rebase(stored);
      return storedName;
    },
    {
      done: `${sentence(kind)} ${isNew ? 'created' : 'saved'}`,
      quiet: true,
      leave: isNew ? (name) => navigate(pathOf(kind, name), SKIP_LEAVE_GUARD) : undefined,
    },
  );
  const careful = useLossQuestion(
    (value: Fields) => lossesOfSave(kind, value, isNew ? undefined : draft.base),
    saving,
    'Save, and let it remove the rows',
  );
  const refusal = saving.variables === draft.value ? saving.error : null;
  const unreadable = Object.entries(draft.unreadable).flatMap(([path, message]) => (message ? { path, message } : []));
  const found = [...unreadable, ...(refusal ? errorsOf(refusal) : draft.isChanged ? errors : [])];
  const shown = found.map(({ path, message }) => ({ path, message: inFormWords(message, schema) }));
  const isOpen = !readOnly && (isNew || draft.isChanged);
  const submit = (): void => {
    if (isOpen && unreadable.length === 0 && !careful.isPending) careful.start(draft.value);
  };
  // The shortcut saves after the next render, by when the draft has the entry that was still being typed.
  const [shortcuts, setShortcuts] = useState(0);
  useDidUpdate(submit, [shortcuts]);
  const onShortcut = (): void => {
    acceptTypedEntry();
    setShortcuts(shortcuts + 1);
  };
  useHotkeys([['mod+S', onShortcut]], [], true);

  return (
    <FormContext value={{ ...draft, schema, readOnly, errors: shown }}>
      {children}
      {careful.question}
      {isOpen && (
        <Group className="panel save-bar" gap="xs" role="region" aria-label="Changes">
          <Box flex="1 1 240px" miw={0} aria-live="polite">
            {shown.length === 0 && <Text c="dimmed">{isNew ? 'Not saved yet' : 'Unsaved changes'}</Text>}
            {shown.slice(0, ERRORS_SHOWN).map((error, index) => (
              <Text key={index} c="var(--bad)" className="wraps">
                {error.path && (
                  <>
                    <Anchor
                      component="button"
                      c="inherit"
                      fw={600}
                      underline="always"
                      onClick={() => focusField(error)}
                    >
                      {labelOfPath(error.path)}
                    </Anchor>
                    {': '}
                  </>
                )}
                {error.message}
              </Text>
            ))}
          </Box>
          {actions}
          {!isNew && (
            <Button variant="default" onClick={draft.reset}>
              Discard
            </Button>
          )}
          <Button loading={careful.isPending} disabled={unreadable.length > 0} onClick={submit}>
            {isNew ? `Create ${kind}` : 'Save'}
          </Button>
        </Group>
      )}
      {refusal instanceof EditConflict && (
        <ConflictDialog
          kind={kind}
          draft={draft}
          conflict={refusal}
          onClose={saving.reset}
          onResolved={() => void refetch().then(saving.reset)}
        />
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

/** A list of texts takes an entry on Enter, or when it loses the focus. */
function acceptTypedEntry(): void {
  const input = document.activeElement;
  if (!(input instanceof HTMLInputElement) || !input.closest('.mantine-TagsInput-root')) return;
  input.blur();
  input.focus();
}

/** Moves the focus to the field of an error, if the open tab has it. */
function focusField(error: FieldError): void {
  document.querySelector<HTMLElement>(`[data-path="${CSS.escape(pathOfError(error))}"]`)?.focus();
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
  useReportUnsaved(isChanged);
  return (
    <Question
      opened={blocker.state === 'blocked'}
      title="Leave without saving?"
      verb="Leave"
      refusal="Stay"
      onConfirm={() => blocker.proceed?.()}
      onClose={() => blocker.reset?.()}
    >
      <Text>{lost} will be lost.</Text>
    </Question>
  );
}
