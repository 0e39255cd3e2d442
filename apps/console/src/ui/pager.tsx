import { Button, Group, Text } from '@mantine/core';
import { type MouseEvent, type ReactNode, useState } from 'react';

const PAGE_SIZE = 50;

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
  return (
    <PageButtons
      page={passed.length}
      pages={total === undefined ? undefined : Math.ceil(total / PAGE_SIZE)}
      hasNext={next !== null}
      // Until the next page has loaded, `next` still belongs to the previous one, and must not be added twice.
      turn={(step) =>
        step < 0 ? go(passed.slice(0, -1)) : next !== null && !passed.includes(next) && go([...passed, next])
      }
    />
  );
}

interface PageButtonsProps {
  /** The current page, counted from 0. */
  page: number;
  pages?: number;
  hasNext: boolean;
  turn: (step: 1 | -1) => unknown;
}

export function PageButtons({ page, pages, hasNext, turn }: PageButtonsProps): ReactNode {
  if (page === 0 && !hasNext) return null;
  const turnBy = (step: 1 | -1) => (event: MouseEvent) => {
    turn(step);
    const panel = event.currentTarget.closest('.panel');
    if (panel && panel.getBoundingClientRect().top < 0) panel.scrollIntoView();
  };
  return (
    <Group className="panel-foot" gap="xs">
      <Text c="dimmed" flex={1}>
        Page {page + 1}
        {pages !== undefined && ` of ${Math.max(page + 1, pages)}`}
      </Text>
      <Button variant="default" size="xs" disabled={page === 0} onClick={turnBy(-1)}>
        Previous
      </Button>
      <Button variant="default" size="xs" disabled={!hasNext} onClick={turnBy(1)}>
        Next
      </Button>
    </Group>
  );
}
