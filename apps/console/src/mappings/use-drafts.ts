import { useDebouncedValue } from '@mantine/hooks';
import { keepPreviousData } from '@tanstack/react-query';
import { useApi } from '../api/client';
import type { FieldError, LoadType } from '../api/types';
import type { Fields } from '../forms/paths';
import { sourcesOf, targetsOf } from './mapping-ends';
import { unmarkedAggregates } from './model/outline';

const OPERATIONS = ['name', 'description', 'tags', 'schedule', 'follow', 'verify', 'notify'];

/** Leaves out the settings that no database has a say in, so that changing them asks none. */
export function withoutOperations(mapping: Fields): Fields {
  return Object.fromEntries(Object.entries(mapping).filter(([key]) => !OPERATIONS.includes(key)));
}

/**
 * Finds the errors and the automatic name of a mapping that is being edited. Once its settings are in order and the
 * typing has paused, the databases check its names and its SQL too.
 */
export function useDraftCheck(mapping: Fields, enabled: boolean): { name?: string; errors: FieldError[] } {
  const [body] = useDebouncedValue(mapping, 300);
  const [settled] = useDebouncedValue(mapping, 800);
  const check = useApi('post', '/api/v1/drafts/mapping', { body }, { enabled, placeholderData: keepPreviousData });
  const errors = [...(check.data?.errors ?? []), ...unmarkedAggregates(body)];
  const isInOrder = check.isSuccess && !check.isPlaceholderData && errors.length === 0;
  const validation = useApi(
    'post',
    '/api/v1/drafts/validation',
    { body: withoutOperations(mapping) },
    { enabled: enabled && isInOrder && settled === mapping && body === mapping, staleTime: 30_000 },
  );
  return { name: check.data?.name ?? undefined, errors: errors.length > 0 ? errors : (validation.data?.errors ?? []) };
}

export function useLoadTypes(mapping: Fields, target = targetsOf(mapping)[0]?.connection): LoadType[] | undefined {
  const source = sourcesOf(mapping)[0]?.connection;
  const query = { source: source ?? '', target: target ?? '' };
  return useApi(
    'get',
    '/api/v1/load-types',
    { params: { query } },
    { enabled: Boolean(source && target), staleTime: 30_000 },
  ).data?.items;
}
