import { api, bodyOf } from '../api/client';
import type { RunWithOptions } from '../api/types';
import { type CarefulStart, foreignLossesOf, type Loss, useLossQuestion } from './use-loss-question';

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
  const lossesOf = async (input: Input): Promise<Loss[]> => {
    const runs = (await optionsOf(input)).filter(({ options }) => options.truncateTarget || options.recreateTarget);
    return [...runs.map(lossByOptions), ...(await foreignLossesOf(namesOf(input)))];
  };
  return useLossQuestion(lossesOf, action, 'Remove the rows and run');
}

function lossByOptions({ mapping, options }: RunWithOptions): Loss {
  const text = options.recreateTarget
    ? 'drops its target table, makes it anew and reads everything.'
    : 'truncates its target first. A watermark is kept, so the rows up to it do not come back.';
  return { mapping, text };
}
