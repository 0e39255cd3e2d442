import { skipToken, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { api, bodyOf } from './client';
import type { ListedTable, NamedConnection } from './types';

interface PageQuery {
  limit: number;
  after?: string;
}

async function allPages<T>(
  get: (query: PageQuery) => Promise<{ data?: { items: T[]; next: string | null } }>,
): Promise<T[]> {
  const all: T[] = [];
  for (let after: string | undefined; ;) {
    const { items, next } = await bodyOf(get({ limit: 1000, after }));
    all.push(...items);
    if (next === null) return all;
    after = next;
  }
}

export function useConnections(usage?: 'source' | 'target'): UseQueryResult<NamedConnection[]> {
  return useQuery({
    queryKey: ['connections', usage],
    queryFn: async () =>
      (await allPages((page) =>
        api.GET('/api/v1/connections', { params: { query: { ...page, usage } } }),
      )) as NamedConnection[],
  });
}

export function useTables(name: string | undefined): UseQueryResult<ListedTable[]> {
  return useQuery({
    queryKey: ['tables', name],
    queryFn: name
      ? () => allPages((query) => api.GET('/api/v1/connections/{name}/tables', { params: { path: { name }, query } }))
      : skipToken,
    staleTime: 30_000,
  });
}

export function useMappingNames(): UseQueryResult<string[]> {
  return useQuery({
    queryKey: ['mapping names'],
    queryFn: async () =>
      (await allPages((query) => api.GET('/api/v1/mappings', { params: { query } }))).flatMap(({ name }) => name ?? []),
  });
}

/** Returns a test of whether the schedule for runs, or that for comparing, of a mapping or a workflow is paused. */
export function useIsPaused(): (name: string, isComparison?: boolean) => boolean {
  const { data = [] } = useQuery({
    queryKey: ['schedules'],
    queryFn: () => allPages((query) => api.GET('/api/v1/schedules', { params: { query } })),
  });
  return (name, isComparison = false) =>
    data.some((one) => one.paused && one.name === name && (one.kind === 'verify') === isComparison);
}

/** Returns the table's name as a user would write it, without the default schema unless its name has a dot. */
export function tableLabel({ schema, name, inDefaultSchema }: ListedTable): string {
  return schema === undefined || (inDefaultSchema && !name.includes('.')) ? name : `${schema}.${name}`;
}
