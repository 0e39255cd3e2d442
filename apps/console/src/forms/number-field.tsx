import { TextInput, type TextInputProps } from '@mantine/core';
import { type ReactNode, useState } from 'react';

interface NumberFieldProps extends Omit<TextInputProps, 'value' | 'onChange'> {
  value: number | undefined;
  isWhole: boolean;
  onChange: (value: number | undefined) => void;
}

const DECIMAL = /^-?\d*\.?\d*$/;

function numberIn(text: string): number | undefined {
  return /\d/.test(text) ? Number(text) : undefined;
}

/**
 * Shows the text as it was typed. If it were rendered from the number, "1.0" would become "1", and typing "1.07" would
 * give 17.
 */
export function NumberField({ value, isWhole, onChange, ...otherProps }: NumberFieldProps): ReactNode {
  const [typed, setTyped] = useState('');
  return (
    <TextInput
      {...otherProps}
      inputMode="decimal"
      autoComplete="off"
      value={numberIn(typed) === value ? typed : String(value ?? '')}
      onChange={(event) => {
        // A comma is a thousands separator in a whole number, and the decimal point in any other.
        const text = event.target.value.trim().replaceAll(',', isWhole ? '' : '.');
        if (!DECIMAL.test(text)) return;
        setTyped(text);
        onChange(numberIn(text));
      }}
    />
  );
}
