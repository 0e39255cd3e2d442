import { Button, Text, Title } from '@mantine/core';
import { ChevronDownIcon, ChevronRightIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';

interface SectionProps {
  title: string;
  about?: string;
  children: ReactNode;
}

export function Section({ title, about, children }: SectionProps): ReactNode {
  return (
    <div className="form-section" role="group" aria-label={title}>
      <div>
        <Title order={2}>{title}</Title>
        {about && (
          <Text c="dimmed" size="xs" mt={4} lh={1.5}>
            {about}
          </Text>
        )}
      </div>
      <div className="fields">{children}</div>
    </div>
  );
}

/** Shows or hides the fields that follow it. */
export function Unfold({ label, isOpen, onClick }: { label: string; isOpen: boolean; onClick: () => void }): ReactNode {
  return (
    <div className="wide">
      <Button
        variant="transparent"
        c="var(--busy)"
        size="compact-sm"
        px={0}
        aria-expanded={isOpen}
        leftSection={isOpen ? <ChevronDownIcon /> : <ChevronRightIcon />}
        onClick={onClick}
      >
        {label}
      </Button>
    </div>
  );
}
