import { Select, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { LoadType } from '../api/types';
import { errorAt, useForm } from '../forms/draft';
import { labelOf, sentence } from '../ui/format';

const READS: Record<string, string> = {
  all: 'Reads all rows',
  'new range': 'Reads what is new',
  either: 'Reads all rows, or what is new',
};
const IF_EXISTS: Record<string, string> = {
  update: 'updates known keys',
  skip: 'skips known keys',
  version: 'adds a version where a row has changed',
  delete: 'deletes known keys',
};
const IF_ABSENT: Record<string, string> = {
  flag: 'flags absent rows',
  close: 'closes absent rows',
  delete: 'deletes absent rows',
};

function inWords({ reads, replaces, usesKey, ifExists, ifNotExists, ifAbsent }: LoadType): string {
  const keyless = replaces ? 'replaces those in the target' : 'adds them';
  const acts = usesKey
    ? [IF_EXISTS[ifExists], ifNotExists === 'insert' && 'inserts new ones', IF_ABSENT[ifAbsent]]
    : [keyless];
  return [READS[reads] ?? "Reads the source's changes", ...acts].filter(Boolean).join(', ');
}

interface LoadFieldProps {
  path: string;
  /** The load types, which are undefined until both connections are chosen. */
  types: LoadType[] | undefined;
  value: string;
  onChange: (type: LoadType) => void;
}

export function LoadField({ path, types, value, onChange }: LoadFieldProps): ReactNode {
  const form = useForm();
  const named = (name: string | null): LoadType | undefined => types?.find((type) => type.name === name);
  const allowed = types?.filter(({ refusal }) => refusal === null).map(({ name }) => name) ?? [];
  const describe = (name: string): string | undefined => {
    const type = named(name);
    return type && inWords(type);
  };
  const error = errorAt(form, path) ?? named(value)?.refusal;
  return (
    <Select
      label="Load type"
      className={form.readOnly ? 'wide locked' : 'wide'}
      description={types ? describe(value) : 'The source and the target decide which there are'}
      error={error && sentence(error)}
      readOnly={form.readOnly}
      allowDeselect={false}
      maxDropdownHeight={420}
      data={[...new Set([...allowed, value])].map((name) => ({
        value: name,
        label: labelOf(name),
        disabled: !allowed.includes(name),
      }))}
      renderOption={({ option }) => (
        <div>
          <Text fw={500}>{option.label}</Text>
          <Text size="xs" opacity={0.8}>
            {describe(option.value)}
          </Text>
        </div>
      )}
      value={value}
      onChange={(name) => {
        const type = named(name);
        if (type) onChange(type);
      }}
    />
  );
}
