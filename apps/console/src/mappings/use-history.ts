import { createContext, useState } from 'react';
import { useForm } from '../forms/draft';
import { type History, recorded, redone, undone } from './model/history';

/** Each is undefined while there is nothing to undo or redo. */
export interface Undoing {
  undo?: () => void;
  redo?: () => void;
}

export const UndoContext = createContext<Undoing>({});

export function focusedTextField(): Element | undefined {
  return document.activeElement?.closest('input:not([type=checkbox], [readonly]), textarea, .cm-content') ?? undefined;
}

/** Records every change of the draft, in whichever tab it is made. */
export function useHistory(): Undoing {
  const { value, set } = useForm();
  const [history, setHistory] = useState<History>({ past: [], present: value, future: [] });
  if (history.present !== value) setHistory(recorded(history, value, focusedTextField()));
  const goTo = (to: History): void => {
    setHistory(to);
    set('', to.present);
  };
  return {
    undo: history.past.length > 0 ? () => goTo(undone(history)) : undefined,
    redo: history.future.length > 0 ? () => goTo(redone(history)) : undefined,
  };
}
