import { notifications } from '@mantine/notifications';
import { useMutation, type UseMutationResult } from '@tanstack/react-query';
import { useRef } from 'react';
import { sentence } from '../ui/format';
import { messageOf, queryClient } from './client';

interface ActionOptions<Result> {
  /** Told when it has worked. */
  done?: string;
  /** For a caller that shows the error itself. */
  quiet?: boolean;
  /** Leaves the page, whose own queries are then not worth repeating. */
  leave?: (result: Result) => void | Promise<void>;
}

/** Something that changes the server. Afterwards, all that is shown is fetched again. */
export function useAction<Input = void, Result = unknown>(
  act: (input: Input) => Promise<Result>,
  { done, quiet, leave }: ActionOptions<Result> = {},
): UseMutationResult<Result, Error, Input> {
  // The second click of two can come before `isPending` has disabled the button.
  const isUnderWay = useRef(false);
  const action = useMutation({
    mutationFn: act,
    onSettled: () => void (isUnderWay.current = false),
    async onSuccess(result) {
      if (done) notifications.show({ message: done, color: 'green', autoClose: 2500 });
      void queryClient.invalidateQueries({ refetchType: leave ? 'none' : 'active' });
      await leave?.(result);
    },
    onError(error) {
      if (!quiet) notifications.show({ message: sentence(messageOf(error)), color: 'red', autoClose: 10_000 });
    },
  });
  const mutate: typeof action.mutate = (...input) => {
    if (isUnderWay.current) return;
    isUnderWay.current = true;
    action.mutate(...input);
  };
  return { ...action, mutate };
}
