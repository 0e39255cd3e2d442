import { itemAt, type LoadPlan, type LoadResult, NO_ROWS, type Plan } from '#model';

/** Whether the load needs a work table only once its read has given a row. */
export function mayBeIdle({ whenIdle, inputs, fill }: LoadPlan): boolean {
  return whenIdle !== undefined && inputs.length === 1 && fill === undefined;
}

export function isIdle(load: LoadPlan, rowsByRead: (number | undefined)[]): boolean {
  return mayBeIdle(load) && rowsByRead[itemAt(load.inputs, 0).read] === 0;
}

export function idleResult({ warnings }: Plan, { nextState, run }: LoadPlan): LoadResult {
  return {
    rows: NO_ROWS,
    watermark: nextState.position?.watermark ?? null,
    warnings: [...warnings, ...(run?.warnings ?? [])],
  };
}
