import type { PartitionProgress, RunProgress, StepTime } from '#model';

/** Adds to the latest progress when each step began and ended. A run that is planned again starts them anew. */
export function withStepTimes(latest: RunProgress, before: RunProgress | undefined, now: Date): RunProgress {
  const at = now.toISOString();
  const earlier = latest.phase === 'planning' ? [] : (before?.steps ?? []);
  const active = activeSteps(latest);
  const begun = active.filter((step) => !earlier.some((time) => time.step === step));
  const steps = [
    ...earlier.map((time) => ({ ...time, finishedAt: active.includes(time.step) ? null : (time.finishedAt ?? at) })),
    ...begun.map((step) => ({ step, startedAt: at, finishedAt: null })),
  ];
  return { ...latest, steps, waitingFor: before?.waitingFor };
}

function activeSteps({ phase, partitions }: RunProgress): StepTime['step'][] {
  if (phase !== 'transferring') return [phase === 'planning' ? 'plan' : 'apply'];
  const any = (...statuses: PartitionProgress['status'][]): boolean =>
    partitions.some(({ status }) => statuses.includes(status));
  return [
    ...(any('queued', 'extracting') ? ['extract' as const] : []),
    ...(any('extracted', 'loading') ? ['ingest' as const] : []),
  ];
}
