import type { Copy } from '../api/types';
import { sentence } from '../ui/format';

export const COPIES = { label: 'Copies', to: '/copies' };

const FIELDS_OF_FLAGS: Record<string, string> = {
  '--target-schema': '"Target schema"',
  '--exclude': '"Leave out"',
  '--schema': '"Schemas"',
  '--table': '"Tables"',
};

/** Rewords a message about a copy, which names the flags of `millrace copy`, to name the fields of the form. */
export function withFields(message: string): string {
  return sentence(message.replace(/--[a-z-]+/g, (flag) => FIELDS_OF_FLAGS[flag] ?? flag));
}

export function pathOfCopy(name: string): string {
  return `${COPIES.to}/${encodeURIComponent(name)}`;
}

export function isCuttingOver({ cutover }: Pick<Copy, 'cutover'>): boolean {
  return cutover?.status === 'running';
}
