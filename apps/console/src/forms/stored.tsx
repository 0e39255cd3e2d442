import type { ReactNode } from 'react';
import { Page } from '../ui/page';
import { Loaded } from '../ui/states';
import { type Schemas, useSchemas } from './json-schema';

interface StoredProps<T> {
  name: string;
  parent: { label: string; to: string };
  query: { data: T | undefined; error: unknown; refetch: () => unknown };
  children: (saved: T, schemas: Schemas) => ReactNode;
}

/** Shows a placeholder page until the stored definition and the schemas have loaded. */
export function Stored<T>({ name, parent, query, children }: StoredProps<T>): ReactNode {
  const schemas = useSchemas();
  if (query.data !== undefined && schemas.data) return children(query.data, schemas.data);
  return (
    <Page title={name} parent={parent}>
      <Loaded<unknown> query={query.data === undefined ? query : schemas}>{() => null}</Loaded>
    </Page>
  );
}
