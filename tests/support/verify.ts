import { connectors } from '#connectors';
import { verifyMapping } from '#engine';
import { DIFFERENCE_KINDS, type Verification } from '#model';
import type { Route, Settings } from './route.js';

export const EQUAL = { status: 'equal', differences: [], error: null };

export function verify(route: Route, settings?: Settings, repair?: 'repair'): Promise<Verification> {
  const cancel = new AbortController().signal;
  return verifyMapping(route.definition(settings), { connectors, repair: repair !== undefined, cancel });
}

/** The listed keys of each kind, each as one text. */
export function keysOf({ differences }: Verification): Record<string, string[]> {
  return Object.fromEntries(
    DIFFERENCE_KINDS.map((wanted) => [
      wanted,
      differences.filter(({ kind }) => kind === wanted).map(({ key }) => Object.values(key).map(String).join()),
    ]),
  );
}
