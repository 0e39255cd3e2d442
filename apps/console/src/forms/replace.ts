import { api, ApiError, bodyOf, byName } from '../api/client';
import { type Fields, isSame } from './paths';

export type DefinitionKind = 'connection' | 'mapping' | 'workflow';

/** Someone else has changed the definition since editing began. `theirs` is null if it is gone. */
export class EditConflict extends Error {
  constructor(readonly theirs: Fields | null) {
    super(`someone else has ${theirs ? 'changed' : 'deleted or renamed'} it since you opened it`);
  }
}

/** The routes of the three kinds differ only in their bodies. */
type Route = '/api/v1/workflows/{name}';
type Params = { path: { name: string }; header: { 'If-Match': string } };

/** Replaces a stored definition, provided that it is still `base`, from which the edit began. Returns it as saved. */
export function replaceDefinition(kind: DefinitionKind, name: string, base: Fields, value: Fields): Promise<Fields> {
  return ifUnchanged(kind, name, base, (route, params) =>
    bodyOf<Fields>(api.PUT(route, { params, body: value as never })),
  );
}

/** Deletes a stored definition, provided that it is still `base`, as the user has seen it. */
export async function deleteDefinition(kind: DefinitionKind, name: string, base: Fields): Promise<void> {
  await ifUnchanged(kind, name, base, (route, params) => api.DELETE(route, { params }));
}

async function ifUnchanged<T>(
  kind: DefinitionKind,
  name: string,
  base: Fields,
  send: (route: Route, params: Params) => Promise<T>,
): Promise<T> {
  const route = `/api/v1/${kind}s/{name}` as Route;
  const { data: stored, response } = await api.GET(route, byName(name)).catch((error: unknown) => {
    throw error instanceof ApiError && error.status === 404 ? new EditConflict(null) : error;
  });
  if (!isSame(stored, base)) throw new EditConflict(stored ?? null);
  const header = { 'If-Match': response.headers.get('ETag') ?? '*' };
  return send(route, { path: { name }, header }).catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 412) return ifUnchanged(kind, name, base, send);
    throw error;
  });
}
