import { useApi } from '../api/client';
import { isFields, type Path, stepsOf } from './paths';
import type { JsonSchema } from './schema-keywords';
import { simplified } from './simplify-schema';

export type { JsonSchema };

export type Schemas = Record<'connection' | 'mapping' | 'workflow', JsonSchema>;

export function useSchemas(): { data: Schemas | undefined; error: unknown; refetch: () => unknown } {
  return useApi('get', '/api/v1/schemas', {}, { staleTime: 'static', select: forForms });
}

const simplifiedOnce = new WeakMap<Schemas, Schemas>();

function forForms(sent: Schemas): Schemas {
  const { connection, mapping, workflow } = sent;
  const schemas = simplifiedOnce.get(sent) ?? {
    connection: simplified(connection),
    mapping: simplified(mapping),
    workflow: simplified(workflow),
  };
  simplifiedOnce.set(sent, schemas);
  return schemas;
}

export function variantsOf(schema: JsonSchema): JsonSchema[] {
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ ...schema, type }));
  return (schema.anyOf ?? schema.oneOf)?.flatMap(variantsOf) ?? [schema];
}

export function schemaAt(root: JsonSchema, path: Path): JsonSchema | undefined {
  return stepsOf(path).reduce<JsonSchema | undefined>(
    (schema, step) =>
      schema &&
      variantsOf(schema)
        .map((variant) => (/^\d+$/.test(step) ? variant.items : variant.properties?.[step]) ?? entryOf(variant))
        .find(Boolean),
    root,
  );
}

/** The schema of each entry of an object whose keys the user chooses, unless an entry may be anything. */
export function entryOf({ properties, additionalProperties: entry }: JsonSchema): JsonSchema | undefined {
  return !properties && typeof entry === 'object' && (entry.type ?? entry.anyOf) ? entry : undefined;
}

export function takes(schema: JsonSchema, type: string): boolean {
  return variantsOf(schema).some((variant) => variant.type === type);
}

/** Returns the schema's variant that fits the value, or undefined if none does, as can happen after an edit in YAML. */
export function variantFor(schema: JsonSchema, value: unknown): JsonSchema | undefined {
  const variants = variantsOf(schema);
  if (value === undefined) return variants[0];
  if (value === null) return undefined;
  const type = Array.isArray(value) ? 'array' : typeof value;
  const fitting = variants.filter(
    (variant) => variant.type === type || (type === 'number' && variant.type === 'integer'),
  );
  const hasKeys = ({ properties = {} }: JsonSchema): boolean =>
    isFields(value) && Object.keys(value).every((key) => key in properties);
  return fitting.find(hasKeys) ?? fitting[0];
}
