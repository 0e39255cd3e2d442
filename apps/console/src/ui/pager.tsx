import { Button, Group, Text } from '@mantine/core';
import { type ReactNode, useState } from 'react';

export const PAGE_SIZE = 50;

export interface Paging {
  query: { limit: number; after?: string };
  /** The `next` of each page before this one. */
  passed: string[];
  go: (passed: string[]) => void;
}

/** Goes back to the first page whenever `filters` change. */
export function usePaging(...filters: unknown[]): Paging {
  const key = JSON.stringify(filters);
  const [place, setPlace] = useState({ key, passed: [] as string[] });
  const passed = place.key === key ? place.passed : [];
  return { query: { limit: PAGE_SIZE, after: passed.at(-1) }, passed, go: (to) => setPlace({ key, passed: to }) };
}

export function Pager({
  paging: { passed, go },
  next,
  total,
}: {
  paging: Paging;
  next: string | null;
  total?: number;
}): ReactNode {
  if (passed.length === 0 && next === null) return null;
  return (
    <Group className="panel-foot" gap="xs">
      <Text c="dimmed" flex={1}>
        Page {passed.length + 1}
        {total !== undefined && ` of ${Math.max(1, Math.ceil(total / PAGE_SIZE))}`}
      </Text>
      <Button variant="default" size="xs" disabled={passed.length === 0} onClick={() => go(passed.slice(0, -1))}>
        Previous
      </Button>
      <Button
        variant="default"
        size="xs"
        disabled={next === null}
        onClick={() => next !== null && !passed.includes(next) && go([...passed, next])}
      >
        Next
      </Button>
    </Group>
  );
}
