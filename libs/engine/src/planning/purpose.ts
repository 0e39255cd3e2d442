/** What a plan is made for. */
export type Purpose = 'run' | 'preview' | 'check' | 'verify';

/**
 * Whether the plan is for a run or its preview. Plans for other purposes must not fail because of the target's state.
 */
export function loadsRows(purpose: Purpose): boolean {
  return purpose === 'run' || purpose === 'preview';
}
