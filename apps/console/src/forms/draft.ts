import { createContext, use, useState } from 'react';
import type { FieldError } from '../api/types';
import type { JsonSchema } from './json-schema';
import { type Fields, isSame, type Path, valueAt, withValue } from './paths';

/** A definition as it is being edited. Every control changes one path, so keys that no control shows are kept. */
export interface Draft {
  value: Fields;
  /** The saved definition as it was when the changes began. */
  base: Fields;
  isChanged: boolean;
  /** Increases when the value is replaced from outside, so that editors that keep their own text reload it. */
  revision: number;
  /** The parse errors of editors, by path. While a text cannot be parsed, the draft keeps its last valid value. */
  unreadable: Record<Path, string | undefined>;
  get: (path: Path) => unknown;
  /** Returns the value at the path if it is a string, and otherwise the empty string. */
  text: (path: Path) => string;
  set: (path: Path, value: unknown) => void;
  /** Values that a switch in the form has removed, kept for when it is switched back. A reset clears them. */
  setAside: Map<string, unknown>;
  setUnreadable: (change: (before: Draft['unreadable']) => Draft['unreadable']) => void;
  reset: () => void;
  /** Goes on from a newer saved definition. `value` replaces the draft's own, if it is given. */
  rebase: (base: Fields, value?: Fields) => void;
}

export function useDraft(saved: Fields): Draft {
  const [edited, setEdited] = useState<{ base: Fields; value: Fields }>();
  const [revision, setRevision] = useState(0);
  const [unreadable, setUnreadable] = useState<Draft['unreadable']>({});
  const [setAside] = useState(() => new Map<string, unknown>());
  // A draft with no changes follows the saved definition.
  const changed = (draft: typeof edited): typeof edited =>
    draft && !isSame(draft.base, draft.value) ? draft : undefined;
  const { base, value } = changed(edited) ?? { base: saved, value: saved };
  return {
    value,
    base,
    isChanged: !isSame(value, base) || Object.values(unreadable).some(Boolean),
    revision,
    unreadable,
    setAside,
    setUnreadable,
    get: (path) => valueAt(value, path),
    text(path) {
      const found = valueAt(value, path);
      return typeof found === 'string' ? found : '';
    },
    set: (path, to) =>
      setEdited((before) => {
        const current = changed(before) ?? { base: saved, value: saved };
        return { ...current, value: withValue(current.value, path, to) };
      }),
    rebase(to, replacement) {
      setEdited((before) => before && { base: to, value: replacement ?? before.value });
      if (replacement) setRevision((before) => before + 1);
    },
    reset() {
      setEdited(undefined);
      setAside.clear();
      setRevision((before) => before + 1);
    },
  };
}

export interface Form extends Draft {
  schema: JsonSchema;
  readOnly: boolean;
  errors: FieldError[];
}

export const FormContext = createContext<Form | null>(null);

export function useForm(): Form {
  const form = use(FormContext);
  if (!form) throw new Error('a field must be inside an Editor');
  return form;
}

/** Returns the server's error message for the value at this path, or for a value inside it. */
export function errorAt({ errors }: Form, path: Path): string | undefined {
  return errors.find((error) => `${pathOfError(error)}.`.startsWith(`${path}.`))?.message;
}

export function pathOfError({ path }: FieldError): Path {
  return path.replace(/\[(\d+)\]/g, '.$1');
}
