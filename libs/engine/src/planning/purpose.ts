/** What a plan is made for. */
export type Purpose = 'run' | 'preview' | 'check' | 'verify';

/** Whether the plan is that of a run, carried out or only shown. The others must not fail for the state of the target. */
export function loadsRows(purpose: Purpose): boolean {
  return purpose === 'run' || purpose === 'preview';
}
