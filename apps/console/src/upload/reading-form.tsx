import { Autocomplete, NumberInput, Select, SimpleGrid, TextInput } from '@mantine/core';
import type { ReactNode } from 'react';
import type { FieldError, FileSettings } from '../api/types';
import { labelOf, sentence } from '../ui/format';

type Key = keyof FileSettings;

const TABLE_LAYOUT: Key[] = ['header', 'skipRows', 'skipLastRows', 'dateFormat', 'nullText'];
const DELIMITED: Key[] = ['delimiter', 'encoding', 'quote', 'shortRows', ...TABLE_LAYOUT, 'decimal'];

/** The settings that matter for each kind of file. Any other name is taken for delimited text. */
const KEYS_BY_EXTENSION: [RegExp, Key[]][] = [
  [/\.xls[xm]$/i, ['range', ...TABLE_LAYOUT]],
  [/\.json$/i, ['records', 'flatten', 'encoding']],
  [/\.(jsonl|ndjson|xml)$/i, ['flatten', 'encoding']],
  [/\.parquet$/i, []],
];

const CHOICES: Partial<Record<Key, [label: string, value: string | boolean][]>> = {
  header: [
    ['The first row has the names', true],
    ['There is none', false],
  ],
  decimal: [
    ['Point, as in 1,234.5', '.'],
    ['Comma, as in 1.234,5', ','],
  ],
  shortRows: [
    ['Stop the load', 'fail'],
    ['Fill up with NULL', 'pad'],
  ],
  flatten: [
    ['Nested objects become columns', true],
    ['Nested objects stay JSON', false],
  ],
};

const SUGGESTIONS: Partial<Record<Key, string[]>> = {
  delimiter: [',', ';', 'TAB', '|'],
  encoding: ['utf-8', 'windows-1252', 'utf-16le', 'shift_jis'],
  dateFormat: ['DD/MM/YYYY', 'MM/DD/YYYY', 'DD.MM.YY', 'YYYYMMDD'],
  nullText: ['NULL', 'N/A', '\\N'],
};

const PLACEHOLDERS: Partial<Record<Key, string>> = {
  encoding: 'utf-8',
  quote: '"',
  nullText: 'None',
  shortRows: 'Stop the load',
  flatten: 'Nested objects stay JSON',
  range: 'All; or B3:F90',
  records: 'Such as data.items',
};

interface ReadingFormProps {
  file: string;
  value: FileSettings;
  errors: FieldError[];
  onChange: (settings: FileSettings) => void;
}

/** The labels are the names of the settings, since warnings name those. An empty field leaves its setting unset. */
export function ReadingForm({ file, value, errors, onChange }: ReadingFormProps): ReactNode {
  const plain = file.replace(/\.(gz|zst|zip)$/i, '');
  const keys = KEYS_BY_EXTENSION.find(([extension]) => extension.test(plain))?.[1] ?? DELIMITED;
  const control = (key: Key): ReactNode => {
    const set = (to: unknown): void => onChange({ ...value, [key]: to === '' ? undefined : to });
    const message = errors.find(({ path }) => path === `settings.${key}`)?.message;
    const shared = {
      label: labelOf(key),
      placeholder: PLACEHOLDERS[key] ?? 'Worked out',
      error: message && sentence(message),
    };
    const [choices, current] = [CHOICES[key], value[key]];
    if (choices) {
      return (
        <Select
          key={key}
          {...shared}
          data={choices.map(([label]) => label)}
          value={choices.find(([, one]) => one === current)?.[0] ?? null}
          onChange={(label) => set(choices.find(([one]) => one === label)?.[1])}
        />
      );
    }
    if (key === 'skipRows' || key === 'skipLastRows') {
      const limits = { allowNegative: false, allowDecimal: false, hideControls: true };
      return <NumberInput key={key} {...shared} {...limits} value={value[key] ?? ''} onChange={set} />;
    }
    const text = typeof current === 'string' ? current : '';
    return SUGGESTIONS[key] ? (
      <Autocomplete key={key} {...shared} data={SUGGESTIONS[key]} value={text} onChange={set} />
    ) : (
      <TextInput key={key} {...shared} value={text} onChange={(event) => set(event.target.value)} />
    );
  };
  return keys.length > 0 && <SimpleGrid cols={{ base: 2, sm: 3, lg: 5 }}>{keys.map(control)}</SimpleGrid>;
}
