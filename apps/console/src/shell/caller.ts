import { createContext, use } from 'react';
import type { Caller, Role } from '../api/types';

const RANKS: Record<Role, number> = { viewer: 0, operator: 1, admin: 2 };

export const CallerContext = createContext<Caller>({ name: '', role: 'viewer' });

/** Whether the caller has at least this role. It only decides which controls are shown; the server enforces access. */
export function useIs(role: Role): boolean {
  return RANKS[use(CallerContext).role] >= RANKS[role];
}
