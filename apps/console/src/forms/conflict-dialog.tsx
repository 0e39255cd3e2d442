import { Button, Group, Modal, Stack, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { merged } from './changes';
import type { Draft } from './draft';
import type { DefinitionKind, EditConflict } from './replace';
import { TheirChanges } from './their-changes';

interface ConflictDialogProps {
  kind: DefinitionKind;
  draft: Draft;
  conflict: EditConflict;
  /** Closes the dialog, and fetches the definition as it is now. */
  onResolved: () => void;
  onClose: () => void;
}

/** Shows what someone else has changed while the draft was open. Nothing has been saved. */
export function ConflictDialog({
  kind,
  draft,
  conflict: { theirs },
  onResolved,
  onClose,
}: ConflictDialogProps): ReactNode {
  if (!theirs) {
    return (
      <Modal opened onClose={onClose} title={<b>This {kind} is gone</b>}>
        <Stack>
          <Text>
            Someone has deleted or renamed it since you opened it, so nothing was saved. Your changes stay on this page
            until you leave it.
          </Text>
          <Button variant="default" ml="auto" data-autofocus onClick={onClose}>
            Back to my changes
          </Button>
        </Stack>
      </Modal>
    );
  }
  const goOnWith = (value: typeof theirs): void => {
    draft.rebase(theirs, value);
    onResolved();
  };
  return (
    <Modal opened size="xl" onClose={onClose} title={<b>Someone else has changed this {kind}</b>}>
      <Stack>
        <Text>Nothing was saved. You can add your changes to theirs, look at the result, and then save.</Text>
        <TheirChanges base={draft.base} theirs={theirs} mine={draft.value} />
        <Group justify="end" gap="xs">
          <Button variant="default" onClick={() => goOnWith(theirs)}>
            Discard my changes
          </Button>
          <Button data-autofocus onClick={() => goOnWith(merged(draft.base, draft.value, theirs) as typeof theirs)}>
            Add my changes
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
