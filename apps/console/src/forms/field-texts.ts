import type { ComboboxItem } from '@mantine/core';
import type { JsonSchema } from './json-schema';

/** Splits a description into a hint and the default value at its end, which becomes the field's placeholder. */
export function partsOf(description = ''): { hint: string; byDefault?: string } {
  const [, hint = description, value] = /^(?:(.*); d|D)efault (\S+)$/.exec(description) ?? [];
  // The control for a boolean says Yes and No.
  if (value === undefined) return { hint: hint.replace(/^False /, '"No" ') };
  return {
    hint: hint === description ? '' : hint,
    byDefault: `Default: ${{ true: 'yes', false: 'no' }[value] ?? value}`,
  };
}

/** A space finds an underscore, so that "new york" finds America/New_York. */
export function matching(options: ComboboxItem[], search: string): ComboboxItem[] {
  const plain = (text: string): string => text.toLowerCase().replaceAll('_', ' ');
  return options.filter(({ label }) => plain(label).includes(plain(search).trim()));
}

export function withDefault(
  data: { value: string; label: string }[],
  value: unknown,
): { value: string; label: string }[] {
  return value === undefined ? data : [{ value: '', label: 'Default' }, ...data];
}

export function defaultOf({ default: value }: JsonSchema): string | undefined {
  if (typeof value === 'boolean') return `Default: ${value ? 'yes' : 'no'}`;
  return typeof value === 'string' || typeof value === 'number' ? `Default: ${value}` : undefined;
}
