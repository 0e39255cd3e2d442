import { Anchor, PasswordInput, Textarea, type TextInputProps } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { useForm } from './draft';
import { type Path, valueAt } from './paths';

export const HIDDEN_SECRET = '********';

interface SecretFieldProps extends Pick<
  TextInputProps,
  'label' | 'description' | 'error' | 'placeholder' | 'withAsterisk' | 'className'
> {
  path: Path;
  /** For a secret with line breaks, such as a private key. */
  isLong: boolean;
  onChange: (value: string) => void;
}

/** A secret. A stored one is never shown, and stays until another is typed or it is removed with its button. */
export function SecretField({ path, isLong, onChange, ...shared }: SecretFieldProps): ReactNode {
  const { text, base, readOnly, revision } = useForm();
  const value = text(path);
  const isKept = value === HIDDEN_SECRET;
  // The item of a list may have moved, so its place in the saved definition does not show whether it had a secret.
  const [keptIn, setKeptIn] = useState<number>();
  const wasKept = keptIn === revision;
  const isStored = isKept || wasKept || (!/\.\d+\./.test(path) && valueAt(base, path) === HIDDEN_SECRET);
  const change = (to: string): void => {
    if (isKept) setKeptIn(revision);
    onChange(to);
  };
  const action = (label: string, to: string): ReactNode => (
    <Anchor component="button" type="button" underline="always" onClick={() => change(to)}>
      {label}
    </Anchor>
  );
  const effect = path.endsWith('mask.secret')
    ? 'Another secret masks each value differently, so it will match none that was loaded before.'
    : `Saving ${value ? 'replaces' : 'removes'} the stored secret.`;
  const state = isKept ? (
    <>Stored, and never shown. Type to replace it. {action('Remove it', '')}</>
  ) : (
    <>
      {effect} {action('Keep the stored one', HIDDEN_SECRET)}
    </>
  );
  const props = {
    ...shared,
    readOnly,
    ...(isStored && !readOnly && shared.label !== undefined && { description: state }),
    // As the field's text, the marker would become part of the secret that the user types.
    value: isKept ? '' : value,
    placeholder: isKept ? HIDDEN_SECRET : shared.placeholder,
    onChange: ({ target }: { target: { value: string } }) => change(target.value || (isStored ? HIDDEN_SECRET : '')),
  };
  if (isLong || value.includes('\n')) return <Textarea {...props} autosize minRows={2} maxRows={16} />;
  return <PasswordInput {...props} autoComplete="new-password" />;
}
