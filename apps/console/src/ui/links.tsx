import { Anchor } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'react-router';

export function pathOf(kind: 'connection' | 'mapping' | 'workflow' | 'run', name: string): string {
  return `/${kind}s/${encodeURIComponent(name)}`;
}

export function NameLink({ to, children }: { to: string; children: ReactNode }): ReactNode {
  return (
    <Anchor component={Link} to={to} fw={500} className="wraps">
      {children}
    </Anchor>
  );
}
