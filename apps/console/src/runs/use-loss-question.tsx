import { Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { api, bodyOf } from '../api/client';
import type { ForeignRows } from '../api/types';
import { useAction } from '../api/use-action';
import { number, sentence } from '../ui/format';
import { Question } from '../ui/question';

const MAPPINGS_NAMED = 10;

export interface CarefulStart<Input> {
  start: (input: Input) => void;
  isPending: boolean;
  /** Render this beside the button. */
  question: ReactNode;
}

/** What one mapping's run would remove. The text goes on from the mapping's name. */
export interface Loss {
  mapping: string;
  text: string;
  /** The title and the button of a loss that is not one of rows. */
  words?: { title: string; verb: string };
}

/** Goes ahead with an action, once the user has agreed to its losses, if it has any. If they cannot be found, it does not. */
export function useLossQuestion<Input>(
  lossesOf: (input: Input) => Promise<Loss[]>,
  action: { mutate: (input: Input) => void; isPending: boolean },
  verb: string,
): CarefulStart<Input> {
  const [asked, setAsked] = useState<{ input: Input; losses: Loss[] }>();
  const check = useAction(
    async (input: Input) => {
      const losses = await lossesOf(input);
      if (losses.length > 0) setAsked({ input, losses });
      else action.mutate(input);
    },
    { leave: () => undefined },
  );
  const words = asked?.losses[0]?.words;
  const question = asked && (
    <Question
      opened
      title={
        words?.title ??
        `Remove the rows of ${new Set(asked.losses.map(({ mapping }) => mapping)).size > 1 ? 'these targets' : 'the target'}?`
      }
      verb={words?.verb ?? verb}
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

/** Finds the rows of others that runs of these stored mappings or workflows would remove. */
export async function foreignLossesOf(names: string[]): Promise<Loss[]> {
  const losses: Loss[] = [];
  for (const of of names) {
    losses.push(...lossesOfForeign(await bodyOf(api.GET('/api/v1/foreign-rows', { params: { query: { of } } }))));
  }
  return losses;
}

export function lossesOfForeign({ items, unchecked }: ForeignRows): Loss[] {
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
