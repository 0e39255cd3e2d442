import { type Fields, isSame } from '../../forms/paths';

const MOST_STEPS = 200;

export interface History {
  past: Fields[];
  present: Fields;
  future: Fields[];
  /** What made the present draft. Further changes by the same thing, such as typing in one field, are one step. */
  cause?: unknown;
}

export function recorded(history: History, draft: Fields, cause?: unknown): History {
  const { past, present } = history;
  if (isSame(draft, present)) return { ...history, present: draft };
  const goesOn = cause !== undefined && cause === history.cause;
  return { past: goesOn ? past : [...past, present].slice(-MOST_STEPS), present: draft, future: [], cause };
}

export function undone(history: History): History {
  const { past, present, future } = history;
  const previous = past.at(-1);
  return previous ? { past: past.slice(0, -1), present: previous, future: [present, ...future] } : history;
}

export function redone(history: History): History {
  const [next, ...future] = history.future;
  return next ? { past: [...history.past, history.present], present: next, future } : history;
}
