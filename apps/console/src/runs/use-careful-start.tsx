import { Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { api, bodyOf } from '../api/client';
import type { ForeignRows, RunWithOptions } from '../api/types';
import { useAction } from '../api/use-action';
import { number, sentence } from '../ui/format';
import { Question } from '../ui/question';

const MAPPINGS_NAMED = 10;

interface CarefulStart<Input> {
  start: (input: Input) => void;
  isPending: boolean;
  /** Render this beside the button. */
  question: ReactNode;
}

/** What one mapping's run would remove. The text goes on from the mapping's name. */
interface Loss {
  mapping: string;
  text: string;
}

/** What is held for the next run of this mapping or workflow, or of any. */
export async function heldFor(of?: string): Promise<RunWithOptions[]> {
  return (await bodyOf(api.GET('/api/v1/next-runs', { params: { query: { of } } }))).items;
}

/**
 * Starts or retries runs, but first asks the server which targets that would empty, and the user whether that is meant.
 * If the server cannot say, nothing is started. `namesOf` gives the mappings or workflows that would run.
 */
export function useCarefulStart<Input = void>(
  optionsOf: (input: Input) => Promise<RunWithOptions[]>,
  namesOf: (input: Input) => string[],
  action: { mutate: (input: Input) => void; isPending: boolean },
): CarefulStart<Input> {
  const [asked, setAsked] = useState<{ input: Input; losses: Loss[] }>();
  const check = useAction(
    async (input: Input) => {
      const runs = (await optionsOf(input)).filter(({ options }) => options.truncateTarget || options.recreateTarget);
      const losses = runs.map(lossByOptions);
      for (const of of namesOf(input)) {
        losses.push(...lossesOfForeign(await bodyOf(api.GET('/api/v1/foreign-rows', { params: { query: { of } } }))));
      }
      if (losses.length > 0) setAsked({ input, losses });
      else action.mutate(input);
    },
    { leave: () => undefined },
  );
  const question = asked && (
    <Question
      opened
      title={`Remove the rows of ${new Set(asked.losses.map(({ mapping }) => mapping)).size > 1 ? 'these targets' : 'the target'}?`}
      verb="Remove the rows and run"
      onClose={() => setAsked(undefined)}
      onConfirm={() => {
        setAsked(undefined);
        action.mutate(asked.input);
      }}
    >
      {asked.losses.slice(0, MAPPINGS_NAMED).map(({ mapping, text }, index) => (
        <Text key={index} className="wraps">
          <b>{mapping}</b> {text}
        </Text>
      ))}
      {asked.losses.length > MAPPINGS_NAMED && <Text>And {number(asked.losses.length - MAPPINGS_NAMED)} more.</Text>}
    </Question>
  );
  return { start: check.mutate, isPending: check.isPending || action.isPending, question };
}

function lossByOptions({ mapping, options }: RunWithOptions): Loss {
  const text = options.recreateTarget
    ? 'drops its target table, makes it anew and reads everything.'
    : 'truncates its target first. A watermark is kept, so the rows up to it do not come back.';
  return { mapping, text };
}

function lossesOfForeign({ items, unchecked }: ForeignRows): Loss[] {
  return [
    ...items.map(({ mapping, table }) => ({
      mapping,
      text: `replaces the rows of ${table}, which has rows that this mapping did not load.`,
    })),
    ...unchecked.map(({ mapping, message }) => ({
      mapping,
      text: `may remove rows that it did not load, since its tables could not be checked. ${sentence(message)}`,
    })),
  ];
}
