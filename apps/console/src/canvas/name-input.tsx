import { TextInput } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { isSameName } from '../mappings/model/relations';
import { useCanvas } from './canvas-context';

interface NameInputProps {
  label?: string;
  name: string;
  /** The names in use, which may include this one. */
  taken: string[];
  /** Returns why a name cannot be used, if it cannot. */
  check?: (name: string) => string | undefined;
  onRename: (name: string) => void;
}

/** Renames on Enter or on leaving the field, and not at each key, since all that uses the name is rewritten with it. */
export function NameInput({ label = 'Name', name, taken, check, onRename }: NameInputProps): ReactNode {
  const { readOnly } = useCanvas();
  const [typed, setTyped] = useState<string>();
  const isTaken = taken.some((other) => other !== name && isSameName(other, typed));
  const error =
    typed === undefined
      ? undefined
      : typed === ''
        ? 'A name is needed'
        : isTaken
          ? 'That name is taken'
          : check?.(typed);
  const commit = (): void => {
    if (typed !== undefined && typed !== name && !error) onRename(typed);
    setTyped(undefined);
  };
  return (
    <TextInput
      {...{ label, error, readOnly }}
      className={readOnly ? 'locked' : undefined}
      autoComplete="off"
      value={typed ?? name}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={commit}
      onKeyDown={({ key, ctrlKey, metaKey }) => {
        const saves = key === 's' && (ctrlKey || metaKey);
        if (key === 'Escape') setTyped(undefined);
        else if (saves || (key === 'Enter' && !error)) commit();
      }}
    />
  );
}
