import { Button, type ButtonProps, Text } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { useAction } from '../api/use-action';
import { Question } from './question';
import { Failure } from './states';

interface ConfirmProps extends Pick<ButtonProps, 'size' | 'disabled'> {
  /** The label of the button, and of the confirming button in the dialog. */
  verb: string;
  question: string;
  done?: string;
  act: () => Promise<unknown>;
  leave?: () => void | Promise<void>;
  /** The explanation of the consequences. */
  children: ReactNode;
}

/** A button that asks for confirmation before an action that cannot be undone. */
export function Confirm({ verb, question, done, act, leave, children, ...otherProps }: ConfirmProps): ReactNode {
  const [opened, { open, close }] = useDisclosure();
  const action = useAction(act, { done, leave, quiet: true });
  return (
    <>
      <Button variant="default" onClick={open} {...otherProps}>
        {verb}
      </Button>
      <Question
        opened={opened}
        title={question}
        verb={verb}
        isPending={action.isPending}
        onConfirm={() => action.mutate(undefined, { onSuccess: close })}
        onClose={close}
        onExitTransitionEnd={action.reset}
      >
        <Text component="div">{children}</Text>
        {action.error && <Failure error={action.error} />}
      </Question>
    </>
  );
}
