import { api, ApiError, bodyOf, byName } from '../api/client';
import { type Fields, isSame } from './paths';

export type DefinitionKind = 'connection' | 'mapping' | 'workflow';

/** Someone else has changed the definition since editing began. `theirs` is null if it is gone. */
export class EditConflict extends Error {
  constructor(readonly theirs: Fields | null) {
    super(`someone else has ${theirs ? 'changed' : 'deleted or renamed'} it since you opened it`);
  }
}

/** Replaces a stored definition, provided that it is still `base`, from which the edit began. Returns it as saved. */
export async function replaceDefinition(
  kind: DefinitionKind,
  name: string,
  base: Fields,
  value: Fields,
): Promise<Fields> {
  // The routes of the three kinds differ only in their bodies.
  const path = `/api/v1/${kind}s/{name}` as '/api/v1/workflows/{name}';
  const { data: stored, response } = await api.GET(path, byName(name)).catch((error: unknown) => {
    throw error instanceof ApiError && error.status === 404 ? new EditConflict(null) : error;
  });
  if (!isSame(stored, base)) throw new EditConflict(stored ?? null);
  const header = { 'If-Match': response.headers.get('ETag') ?? '*' };
  return bodyOf<Fields>(api.PUT(path, { params: { path: { name }, header }, body: value as never })).catch(
    (error: unknown) => {
      if (error instanceof ApiError && error.status === 412) return replaceDefinition(kind, name, base, value);
      throw error;
    },
  );
}
