import { useDebouncedValue } from '@mantine/hooks';
import { keepPreviousData } from '@tanstack/react-query';
import { useApi } from '../api/client';
import type { ColumnComparison, FieldError, LoadType } from '../api/types';
import { useForm } from '../forms/draft';
import { type Fields, isFields, textIn } from '../forms/paths';
import { isWildcard, sourcesOf, targetsOf } from './mapping-ends';

// Asks the server for the errors and the automatic name of a mapping that is being edited.

export function useDraftCheck(mapping: Fields, enabled: boolean): { name?: string; errors: FieldError[] } {
  const [body] = useDebouncedValue(mapping, 300);
  const { data } = useApi('post', '/api/v1/drafts/mapping', { body }, { enabled, placeholderData: keepPreviousData });
  return { name: data?.name ?? undefined, errors: data?.errors ?? [] };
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

/** Fetches the source's and target's columns, except for a wildcard or a join, which have no single list of columns. */
export function useColumns(isEnabled = true): { data?: ColumnComparison; error: unknown } {
  const { value, readOnly } = useForm();
  const [mapping] = useDebouncedValue(value, 600);
  const placeOf = (end: string): { connection: string; schema?: string; table?: string } => ({
    connection: textIn(mapping, `${end}.connection`) ?? '',
    schema: textIn(mapping, `${end}.schema`),
    table: textIn(mapping, `${end}.table`),
  });
  const file = isFields(mapping.source) && isFields(mapping.source.file) ? mapping.source.file : undefined;
  const source = { ...placeOf('source'), query: textIn(mapping, 'source.query'), file };
  const target = placeOf('target');
  const enabled =
    isEnabled && !readOnly && Boolean(source.connection && (source.table ?? source.query)) && !isWildcard(mapping);
  return useApi(
    'post',
    '/api/v1/drafts/columns',
    { body: { source, target: target.connection ? target : undefined } },
    { enabled, staleTime: 60_000 },
  );
}
