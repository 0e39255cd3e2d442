import { Button } from '@mantine/core';
import type { Icon } from '@primer/octicons-react';
import type { ReactNode } from 'react';

interface RowButtonProps {
  verb: string;
  /** What the row is about, which tells its button from those of other rows for a screen reader. */
  subject: string;
  icon: Icon;
  loading: boolean;
  onClick: () => void;
}

/** A small button for an action on one row of a list. */
export function RowButton({ verb, subject, icon: Icon, ...button }: RowButtonProps): ReactNode {
  return (
    <Button
      variant="default"
      size="compact-sm"
      fz="xs"
      aria-label={`${verb} ${subject}`}
      leftSection={<Icon size={14} />}
      {...button}
    >
      {verb}
    </Button>
  );
}
