import { createContext, use } from 'react';
import type { Caller, Role } from '../api/types';

const RANKS: Record<Role, number> = { viewer: 0, operator: 1, admin: 2 };

export const CallerContext = createContext<Caller>({ name: '', role: 'viewer' });

/** Only decides what is offered. The server decides what is allowed. */
export function useIs(role: Role): boolean {
  return RANKS[use(CallerContext).role] >= RANKS[role];
}
