import { Anchor } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';

export function pathOf(kind: 'connection' | 'mapping' | 'workflow' | 'run', name: string): string {
  return `/${kind}s/${encodeURIComponent(name)}`;
}

/** The name in the address. The router makes a slash of the text "%2F", and no name has a slash of its own. */
export function useName(): string {
  return (useParams().name ?? '').replaceAll('/', '%2F');
}

export function NameLink({ to, children }: { to: string; children: ReactNode }): ReactNode {
  return (
    <Anchor component={Link} to={to} fw={500} className="wraps">
      {children}
    </Anchor>
  );
}
