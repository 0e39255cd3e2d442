import { useDebouncedValue } from '@mantine/hooks';
import { queryOptions, useQueries, type UseQueryOptions } from '@tanstack/react-query';
import { createContext, use, useEffect, useMemo } from 'react';
import { api, bodyOf, queryClient, useApi } from '../api/client';
import type { Fields } from '../forms/paths';
import { useIs } from '../shell/caller';
import { type Facts, type Place, placesOf, type TableFacts } from './model/facts';
import { type Outline, outlineOf } from './model/outline';

type Described = [key: string, facts: TableFacts];

function tableQuery(place: Place): UseQueryOptions<Described, Error, Described, string[]> {
  const key = JSON.stringify(place);
  return queryOptions({
    queryKey: ['table facts', key],
    queryFn: async ({ signal }): Promise<Described> => [
      key,
      await bodyOf(api.POST('/api/v1/drafts/table', { body: place, signal })),
    ],
    staleTime: 60_000,
  });
}

function combine(results: { data?: Described }[]): Facts['tables'] {
  return Object.fromEntries(results.flatMap(({ data }) => (data ? [data] : [])));
}

/** Returns the outline with what the server knows of one more table. */
export async function withTable(outline: Outline, place: Place): Promise<Facts> {
  const [key, facts] = await queryClient.fetchQuery(tableQuery(place));
  return { ...outline.facts, tables: { ...outline.facts.tables, [key]: facts } };
}

/** Resolves a draft's names. Tables are described only once that `isWanted`, since describing a file may read all of it. */
export function useDraftOutline(draft: Fields, isWanted: boolean): Outline {
  const [isAdmin, isOperator] = [useIs('admin'), useIs('operator')];
  // A table whose name is still being typed is not asked for.
  const [settled] = useDebouncedValue(draft, 400);
  const settledKeys = placesOf(settled).map((place) => JSON.stringify(place));
  const mayAsk = ({ query, file }: Place): boolean => isAdmin || (isOperator && (query ?? file) === undefined);
  const tables = useQueries({
    queries: placesOf(draft).map((place) => ({
      ...tableQuery(place),
      enabled: isWanted && mayAsk(place) && settledKeys.includes(JSON.stringify(place)),
    })),
    combine,
  });
  const dialects = useApi('get', '/api/v1/dialects', {}, { staleTime: 60_000 }).data?.items;
  return useMemo(() => {
    const quotes = Object.fromEntries(dialects?.map(({ connection, quote }) => [connection, quote]) ?? []);
    return outlineOf(draft, { tables, quotes });
  }, [draft, tables, dialects]);
}

export const OutlineContext = createContext<{ outline: Outline; wantTables: () => void } | null>(null);

/** Returns the outline of the mapping that is being edited. With `needsTables`, its tables are described now. */
export function useOutline(needsTables = false): Outline {
  const context = use(OutlineContext);
  if (!context) throw new Error('an outline needs the tabs of a mapping');
  const { outline, wantTables } = context;
  useEffect(() => void (needsTables && wantTables()), [needsTables, wantTables]);
  return outline;
}
