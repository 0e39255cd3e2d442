import { Anchor } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';

export function pathOf(kind: 'connection' | 'mapping' | 'workflow' | 'run', name: string): string {
  return `/${kind}s/${encodeURIComponent(name)}`;
}

/**
 * Returns the name in the URL. The router decodes a literal "%2F" to a slash, which is undone here, since no name
 * contains a slash.
 */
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
