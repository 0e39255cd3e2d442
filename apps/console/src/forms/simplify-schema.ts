import type { JsonSchema } from './schema-keywords';

/**
 * Rewrites a schema into the few shapes that the forms know. References are replaced by what they refer to, a union of
 * texts becomes a list of choices, and a union of objects becomes one object whose fields depend on its type.
 */
export function simplified(root: JsonSchema): JsonSchema {
  const visit = (node: JsonSchema, entered: string[]): JsonSchema => {
    const { $ref, ...own } = node;
    if ($ref !== undefined) {
      // A schema that contains itself has no form, and is edited as YAML from there on.
      const referred = entered.includes($ref) ? {} : root.$defs?.[$ref.replace('#/$defs/', '')];
      return visit({ ...referred, ...own }, [...entered, $ref]);
    }
    const inner = (child: JsonSchema): JsonSchema => visit(child, entered);
    const { properties, items, additionalProperties: entry, anyOf, oneOf, ...rest } = own;
    const variants = (anyOf ?? oneOf)?.map(inner);
    return {
      ...rest,
      ...(properties && {
        properties: Object.fromEntries(Object.entries(properties).map(([key, child]) => [key, inner(child)])),
      }),
      ...(items && { items: inner(items) }),
      ...(typeof entry === 'object' && { additionalProperties: inner(entry) }),
      // The union at the root is that of the types of connection, each of which has a form of its own.
      ...(variants && (node === root ? { anyOf: variants } : unionOf(variants))),
    };
  };
  return visit(root, []);
}

function unionOf(all: JsonSchema[]): JsonSchema {
  const variants = all.filter(({ type }) => type !== 'null');
  if (variants.length === 1) return variants[0] ?? {};
  if (variants.every((variant) => choicesOf(variant).length > 0)) {
    return { type: 'string', enum: variants.flatMap(choicesOf) };
  }
  const choicesAt = (variant: JsonSchema, key: string): string[] => choicesOf(variant.properties?.[key] ?? {});
  const tag = Object.keys(variants[0]?.properties ?? {}).find((key) => {
    const choices = variants.map((variant) => choicesAt(variant, key));
    return choices.every(({ length }) => length > 0) && new Set(choices.flat()).size === choices.flat().length;
  });
  if (tag === undefined) return { anyOf: variants };
  const typesWhere = (test: (variant: JsonSchema) => unknown): string[] =>
    variants.filter(test).flatMap((variant) => choicesAt(variant, tag));
  const properties: Record<string, JsonSchema> = { [tag]: { type: 'string', enum: typesWhere(() => true) } };
  for (const [key, schema] of variants.flatMap((variant) => Object.entries(variant.properties ?? {}))) {
    if (key === tag) continue;
    const owners = variants.flatMap((variant) => variant.properties?.[key] ?? []);
    const isAlike = owners.every(({ type }) => type === schema.type) && choicesOf(schema).length === 0;
    properties[key] ??= {
      ...(isAlike ? schema : unionOf(owners)),
      writeOnly: owners.some(({ writeOnly }) => writeOnly),
      'x-for-types': typesWhere((variant) => variant.properties?.[key]),
    };
  }
  const isRequired = (key: string): boolean =>
    variants.every((variant) => !variant.properties?.[key] || variant.required?.includes(key));
  return { type: 'object', properties, required: Object.keys(properties).filter(isRequired), 'x-type-key': tag };
}

function choicesOf(schema: JsonSchema): string[] {
  return schema.type === 'string' ? (schema.enum ?? (schema.const === undefined ? [] : [schema.const])) : [];
}
