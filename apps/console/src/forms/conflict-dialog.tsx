import { Button, Group, Modal, Stack, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { stringify } from 'yaml';
import { DataTable } from '../ui/data-table';
import { changesBetween, merged, touches } from './changes';
import type { Draft } from './draft';
import { labelOfPath } from './messages';
import type { DefinitionKind, EditConflict } from './replace';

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
  const mine = changesBetween(draft.base, draft.value);
  const goOnWith = (value: typeof theirs): void => {
    draft.rebase(theirs, value);
    onResolved();
  };
  return (
    <Modal opened size="xl" onClose={onClose} title={<b>Someone else has changed this {kind}</b>}>
      <Stack>
        <Text>Nothing was saved. You can add your changes to theirs, look at the result, and then save.</Text>
        <div className="panel">
          <DataTable
            label="Their changes"
            rows={changesBetween(draft.base, theirs)}
            maxHeight={360}
            columns={[
              {
                title: 'Setting',
                cell: (change) => (
                  <>
                    {labelOfPath(change.keys.join('.'))}
                    {touches(mine, change) && (
                      <Text size="xs" c="var(--warn)">
                        You have changed it too, and yours would replace theirs
                      </Text>
                    )}
                  </>
                ),
              },
              { title: 'Was', cell: ({ before }) => <Setting value={before} /> },
              { title: 'Is now', cell: ({ after }) => <Setting value={after} /> },
            ]}
          />
        </div>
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

function Setting({ value }: { value: unknown }): ReactNode {
  if (value === undefined) return <Text c="dimmed">Not set</Text>;
  return <span className="mono wraps">{stringify(value).trimEnd()}</span>;
}
