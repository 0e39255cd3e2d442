interface Schema {
  type?: string;
  const?: unknown;
  enum?: unknown[];
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  minimum?: number;
  maximum?: number;
}

const INTRODUCTION = `# Reference

Every key of [the project file](project-file.md) and of the API's bodies. Keys in **bold** are required. Connections, mappings, workflows and most of their parts may also have \`description\` and \`tags\`.

This page is made from the schema that \`millrace schema\` prints. After a change to that, run \`npm test -- manual --update\`.`;

const WORDS: Record<string, string> = {
  string: 'text',
  boolean: 'true or false',
  integer: 'integer',
  number: 'number',
  null: 'null',
};

/** The manual's reference page, from the project file's JSON Schema. */
export function referencePage({ properties = {} }: Schema): string {
  const { connections, mappings, workflows } = properties;
  const types = (connections?.additionalProperties as Schema).oneOf ?? [];
  const homes = new Map<string, Key>();
  const section = (title: string, name: string, schema: Schema = {}): string => {
    const keys = keysOf(schema, '', name);
    // Level by level, so that a key which comes twice is explained where it is least deep.
    for (let level = keys; level.length > 0; level = level.flatMap(({ inner }) => inner)) {
      for (const key of level) if (!homes.has(key.identity)) homes.set(key.identity, key);
    }
    return [`${title}\n`, '| Key | Value | Meaning |', '|-|-|-|', ...rowsOf(keys, homes)].join('\n');
  };
  const page = [
    INTRODUCTION,
    '## Connections',
    ...types.map((type) => {
      const name = String(type.properties?.type?.const);
      return section(`### ${name}`, `\`${name}\``, type);
    }),
    section('## Mappings', 'a mapping', mappings?.items),
    section('## Workflows', 'a workflow', workflows?.items),
  ];
  return `${page.join('\n\n')}\n`;
}

interface Key {
  label: string;
  /** What holds it. */
  place: string;
  schema: Schema;
  /** Equal for keys that one row can explain. */
  identity: string;
  inner: Key[];
}

function keysOf({ properties = {}, required = [] }: Schema, prefix: string, place: string): Key[] {
  return Object.entries(properties).flatMap(([key, schema]): Key[] => {
    if (['description', 'tags'].includes(key) || (key === 'type' && 'const' in schema)) return [];
    const { items, additionalProperties: values } = schema;
    const [holder, step] = items ? [items, '[]'] : typeof values === 'object' ? [values, '.*'] : [schema, ''];
    const path = prefix + key;
    const label = required.includes(key) ? `**\`${path}\`**` : `\`${path}\``;
    const identity = JSON.stringify([key, schema, (schema.description ?? holder.properties) ? '' : prefix]);
    return [{ label, place, schema, identity, inner: keysOf(holder, `${path}${step}.`, `\`${path}\``) }];
  });
}

function rowsOf(keys: Key[], homes: Map<string, Key>): string[] {
  const repeated = new Map<string, string[]>();
  const rows = keys.flatMap((key) => {
    const { label, schema, identity, inner } = key;
    const { place } = homes.get(identity) ?? key;
    if (homes.get(identity) === key) {
      const meaning = (schema.description ?? '').replace(/[|<*]/g, '\\$&');
      return [`| ${label} | ${valueOf(schema)} | ${meaning} |`, ...rowsOf(inner, homes)];
    }
    repeated.set(place, [...(repeated.get(place) ?? []), label.replace(/`.*\./, '`')]);
    return [];
  });
  const within = keys[0]?.label.includes('.') ? `More in ${keys[0].place}` : 'More';
  return [...rows, ...[...repeated].map(([place, labels]) => `| ${within} | | ${labels.join(', ')}, as in ${place} |`)];
}

function valueOf(schema: Schema): string {
  const { type = '', anyOf, items, minimum, maximum = Number.MAX_SAFE_INTEGER } = schema;
  const choices = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  if (choices)
    return choices.length > 6 ? 'a [load type](load-types.md)' : choices.map((one) => `\`${String(one)}\``).join(', ');
  if (anyOf) return [...new Set(anyOf.map(valueOf))].join(' or ');
  if (items) return items.type === 'object' ? 'list' : `list of ${valueOf(items)}`;
  if (minimum === undefined) return WORDS[type] ?? 'object';
  return maximum < Number.MAX_SAFE_INTEGER ? `${minimum} to ${maximum}` : `${minimum} or more`;
}
