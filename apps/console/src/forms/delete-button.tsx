import { Stack } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { useNavigate } from 'react-router';
import { Confirm } from '../ui/confirm';
import { sentence } from '../ui/format';
import { SKIP_LEAVE_GUARD } from './editor';
import type { Fields } from './paths';
import { type DefinitionKind, deleteDefinition, EditConflict } from './replace';
import { TheirChanges } from './their-changes';

interface DeleteButtonProps {
  kind: DefinitionKind;
  name: string;
  /** The definition as the page shows it. */
  base: Fields;
  /** What the user calls it, if that is not its kind. */
  noun?: string;
  /** The page to go to afterwards. */
  parent: { to: string };
  disabled?: boolean;
  /** The explanation of the consequences. */
  children: ReactNode;
}

/** Deletes a definition. If someone else has changed it meanwhile, it shows how, and has to be confirmed again. */
export function DeleteButton({
  kind,
  name,
  base,
  noun = kind,
  parent,
  disabled,
  children,
}: DeleteButtonProps): ReactNode {
  const navigate = useNavigate();
  const [conflict, setConflict] = useState<{ base: Fields; theirs: Fields }>();
  const theirs = conflict?.base === base ? conflict.theirs : undefined;
  const act = (): Promise<void> =>
    deleteDefinition(kind, name, theirs ?? base).catch((error: unknown) => {
      if (error instanceof EditConflict && error.theirs) setConflict({ base, theirs: error.theirs });
      throw error;
    });
  return (
    <Confirm
      verb="Delete"
      question={`Delete ${name}?`}
      done={`${sentence(noun)} deleted`}
      disabled={disabled}
      act={act}
      leave={() => navigate(parent.to, SKIP_LEAVE_GUARD)}
    >
      <Stack>
        <div>{children}</div>
        {theirs && <TheirChanges base={base} theirs={theirs} />}
      </Stack>
    </Confirm>
  );
}
