import { Button, Group, Modal, Stack } from '@mantine/core';
import type { ReactNode } from 'react';

interface QuestionProps {
  opened: boolean;
  title: string;
  /** The label of the button that goes ahead. */
  verb: string;
  /** The label of the button that does not. */
  refusal?: string;
  isPending?: boolean;
  onConfirm: () => void;
  onClose: () => void;
  onExitTransitionEnd?: () => void;
  children: ReactNode;
}

/** A dialog before something that cannot be undone. The safe answer has the focus. */
export function Question({
  title,
  verb,
  refusal = 'Cancel',
  isPending,
  onConfirm,
  children,
  ...modal
}: QuestionProps): ReactNode {
  return (
    <Modal {...modal} title={<b className="wraps">{title}</b>}>
      <Stack>
        {children}
        <Group justify="end" gap="xs">
          <Button variant="default" onClick={modal.onClose} data-autofocus>
            {refusal}
          </Button>
          <Button color="red" loading={isPending} onClick={onConfirm}>
            {verb}
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
