import type { Dispatcher, Job, JobControl, StepResults } from '../steps/job.js';

/**
 * Runs an extract, and has a loader answer each question that it reports for the target. If an answer cannot be had, the
 * extract is stopped and fails with that error.
 */
export async function answeringQuestions<J extends Job>(
  job: J,
  control: JobControl,
  extractor: Dispatcher,
  loader: Dispatcher,
): Promise<StepResults[J['step']]> {
  const over = new AbortController();
  const signal = AbortSignal.any([control.signal, over.signal]);
  const answers = new Map<string, Promise<unknown>>();
  const onProgress: JobControl['onProgress'] = ({ asks, ...progress }) => {
    const id = JSON.stringify(asks);
    if (!asks) control.onProgress?.(progress);
    else if (!answers.has(id)) {
      const answer = loader.dispatch({ step: 'compare', ...asks }, { signal });
      answers.set(
        id,
        answer.catch((error: unknown) => over.abort(error)),
      );
    }
  };
  try {
    return await extractor.dispatch(job, { signal, onProgress });
  } catch (error) {
    over.signal.throwIfAborted();
    // Answers that are still being worked on are of no more use.
    over.abort(error);
    throw error;
  } finally {
    await Promise.all(answers.values());
  }
}
