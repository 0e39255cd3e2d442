import { notifications } from '@mantine/notifications';
import { useMutation, type UseMutationResult } from '@tanstack/react-query';
import { useRef } from 'react';
import { sentence } from '../ui/format';
import { messageOf, queryClient } from './client';

interface ActionOptions<Result> {
  /** The notification to show on success. */
  done?: string;
  /** Suppresses the error notification, for a caller that shows the error itself. */
  quiet?: boolean;
  /** Navigates away after success. The queries of the current page are then not refetched. */
  leave?: (result: Result) => void | Promise<void>;
}

/** Wraps a request that changes the server. After it succeeds, all visible data is fetched again. */
export function useAction<Input = void, Result = unknown>(
  act: (input: Input) => Promise<Result>,
  { done, quiet, leave }: ActionOptions<Result> = {},
): UseMutationResult<Result, Error, Input> {
  // The second click of a double click can arrive before `isPending` has disabled the button.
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
