import { Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { api, bodyOf } from '../api/client';
import type { RunWithOptions } from '../api/types';
import { useAction } from '../api/use-action';
import { number } from '../ui/format';
import { Question } from '../ui/question';

const MAPPINGS_NAMED = 10;

interface CarefulStart<Input> {
  start: (input: Input) => void;
  isPending: boolean;
  /** Render this beside the button. */
  question: ReactNode;
}

/** What is held for the next run of this mapping or workflow, or of any. */
export async function heldFor(of?: string): Promise<RunWithOptions[]> {
  return (await bodyOf(api.GET('/api/v1/next-runs', { params: { query: { of } } }))).items;
}

/**
 * Starts or retries runs, but first asks the server which targets that would empty, and the user whether that is meant.
 * If the server cannot say, nothing is started.
 */
export function useCarefulStart<Input = void>(
  optionsOf: (input: Input) => Promise<RunWithOptions[]>,
  action: { mutate: (input: Input) => void; isPending: boolean },
): CarefulStart<Input> {
  const [asked, setAsked] = useState<{ input: Input; runs: RunWithOptions[] }>();
  const check = useAction(
    async (input: Input) => {
      const runs = (await optionsOf(input)).filter(({ options }) => options.truncateTarget || options.recreateTarget);
      if (runs.length > 0) setAsked({ input, runs });
      else action.mutate(input);
    },
    { leave: () => undefined },
  );
  const question = asked && (
    <Question
      opened
      title={`Remove the rows of ${asked.runs.length > 1 ? 'these targets' : 'the target'}?`}
      verb="Remove the rows and run"
      onClose={() => setAsked(undefined)}
      onConfirm={() => {
        setAsked(undefined);
        action.mutate(asked.input);
      }}
    >
      {asked.runs.slice(0, MAPPINGS_NAMED).map(({ mapping, options }) => (
        <Text key={mapping} className="wraps">
          <b>{mapping}</b>{' '}
          {options.recreateTarget
            ? 'drops its target table, makes it anew and reads everything.'
            : 'truncates its target first. A watermark is kept, so the rows up to it do not come back.'}
        </Text>
      ))}
      {asked.runs.length > MAPPINGS_NAMED && <Text>And {number(asked.runs.length - MAPPINGS_NAMED)} more.</Text>}
    </Question>
  );
  return { start: check.mutate, isPending: check.isPending || action.isPending, question };
}
