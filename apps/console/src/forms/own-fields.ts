import { type ComponentType, createContext } from 'react';
import type { Path } from './paths';

export interface OwnFieldProps {
  path: Path;
  label: string;
  description?: string;
  placeholder?: string;
  wide?: boolean;
  required?: boolean;
  bare?: boolean;
  onEdit?: (value: unknown) => void;
}

/**
 * Lets an editor put a control of its own in the place of a field, wherever a form has that field. The control may
 * render the usual `Field` in turn, by giving it `suggestions`.
 */
export const OwnFields = createContext<(path: Path, value: unknown) => ComponentType<OwnFieldProps> | undefined>(
  () => undefined,
);
