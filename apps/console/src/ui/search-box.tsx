import { Kbd, TextInput, type TextInputProps } from '@mantine/core';
import { useHotkeys } from '@mantine/hooks';
import { SearchIcon } from '@primer/octicons-react';
import { type ReactNode, useRef } from 'react';

interface SearchBoxProps extends Pick<TextInputProps, 'w' | 'flex' | 'size'> {
  label: string;
  value: string;
  onChange: (text: string) => void;
}

export function SearchBox({ label, value, onChange, ...otherProps }: SearchBoxProps): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  useHotkeys([['/', () => input.current?.focus()]]);
  return (
    <TextInput
      ref={input}
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      leftSection={<SearchIcon />}
      rightSection={
        !value && (
          <Kbd size="xs" aria-hidden>
            /
          </Kbd>
        )
      }
      value={value}
      onChange={(event) => onChange(event.target.value)}
      {...otherProps}
    />
  );
}

export function contains(text: string, search: string): boolean {
  return text.toLowerCase().includes(search.trim().toLowerCase());
}
