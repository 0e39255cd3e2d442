import { useApi } from '../api/client';
import { type Path, stepsOf } from './paths';

/** As much of JSON Schema as the forms read. */
export interface JsonSchema {
  type?: string;
  description?: string;
  properties?: Record<string, JsonSchema>;
  required?: string[];
  items?: JsonSchema;
  enum?: string[];
  const?: string;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  minimum?: number;
  writeOnly?: boolean;
}

export type Schemas = Record<'connection' | 'mapping' | 'workflow', JsonSchema>;

export function useSchemas(): { data: Schemas | undefined; error: unknown; refetch: () => unknown } {
  return useApi('get', '/api/v1/schemas', {}, { staleTime: 'static' });
}

export function variantsOf(schema: JsonSchema): JsonSchema[] {
  return (schema.anyOf ?? schema.oneOf)?.flatMap(variantsOf) ?? [schema];
}

export function schemaAt(root: JsonSchema, path: Path): JsonSchema | undefined {
  return stepsOf(path).reduce<JsonSchema | undefined>(
    (schema, step) =>
      schema &&
      variantsOf(schema)
        .map((variant) => (/^\d+$/.test(step) ? variant.items : variant.properties?.[step]))
        .find(Boolean),
    root,
  );
}
