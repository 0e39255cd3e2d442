import { QueryClient } from '@tanstack/react-query';
import createClient from 'openapi-fetch';
import createHooks from 'openapi-react-query';
import type { paths } from './openapi';
import { dropToken, storedToken } from './token';
import type { FieldError, Problem } from './types';

/** The error that every failed request throws. Its status is 0 if there was no reply. */
export class ApiError extends Error {
  readonly errors: FieldError[];
  readonly runId?: string;

  constructor(
    readonly status: number,
    { detail, errors = [], runId }: Partial<Problem>,
  ) {
    super(detail ?? `the server answered with status ${status}`);
    this.errors = errors;
    this.runId = runId;
  }
}

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // Many queries open a user's database, so they should not repeat whenever the window regains focus.
      refetchOnWindowFocus: false,
      retry: (failures, error) => failures < 2 && error instanceof ApiError && [0, 503].includes(error.status),
      // Requests are sent even when the browser is offline, because the server may be on this machine.
      networkMode: 'always',
    },
    mutations: { networkMode: 'always' },
  },
});

// These are acted on as soon as they are shown, so a page never starts from what an earlier one fetched.
for (const path of [
  'connections/{name}',
  'mappings/{name}',
  'workflows/{name}',
  'mappings/{name}/state',
  'mappings/{name}/next-run',
  'mappings/{name}/status',
]) {
  queryClient.setQueryDefaults(['get', `/api/v1/${path}`], { gcTime: 0 });
}

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    if (request.headers.has('Authorization')) return;
    // A page with unsaved changes stays open behind the sign-in form.
    if (storedToken() === null) throw new ApiError(401, { detail: 'you are signed out' });
    request.headers.set('Authorization', `Bearer ${storedToken()}`);
  },
  async onResponse({ request, response }) {
    if (response.ok) return;
    const error = new ApiError(response.status, await response.json().catch(() => ({})));
    if (error.status === 401 && request.headers.get('Authorization') === `Bearer ${storedToken()}`)
      dropToken(error.message);
    throw error;
  },
  onError: ({ request }) =>
    request.signal.aborted ? undefined : new ApiError(0, { detail: 'the server cannot be reached' }),
});

export const { useQuery: useApi } = createHooks(api);

/** Returns the body of a reply. A failed request throws, so the body is always present. */
export async function bodyOf<T>(reply: Promise<{ data?: T }>): Promise<T> {
  return (await reply).data as T;
}

export function byName(name: string): { params: { path: { name: string } } } {
  return { params: { path: { name } } };
}

/** Returns the parameters of a PUT. With `isNew`, the server refuses to replace an existing definition. */
export function toSave(
  name: string,
  isNew: boolean,
): { params: { path: { name: string }; header: { 'If-None-Match'?: string } } } {
  return { params: { path: { name }, header: isNew ? { 'If-None-Match': '*' } : {} } };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
