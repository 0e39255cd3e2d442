import { z } from 'zod';
import type { Connections } from '#engine';
import {
  type Column,
  fileSettingsSchema,
  nameKey,
  resourceNameSchema,
  type Source,
  type TableName,
  targetTableOf,
  textSchema,
} from '#model';

export const placeSchema = z
  .strictObject({
    role: z.enum(['source', 'target']),
    connection: resourceNameSchema,
    schema: textSchema.optional(),
    table: textSchema.optional(),
    query: textSchema.optional(),
    file: fileSettingsSchema.optional(),
    nameCase: z.enum(['keep', 'lower', 'upper']).optional().describe('Of a target'),
  })
  .refine(({ table, query }) => (table === undefined) !== (query === undefined), 'needs either "table" or "query"');

const nameSchema = z.object({ schema: z.string().optional(), name: z.string() });

export const tableFactsSchema = z.object({
  table: nameSchema.optional().describe('As the database spells it'),
  columns: z
    .array(z.object({ name: z.string(), type: z.string(), isNumber: z.boolean() }))
    .nullable()
    .describe('Null for a target that does not exist yet, and with an error'),
  primaryKey: z.array(z.string()),
  foreignKeys: z.array(
    z.object({ columns: z.array(z.string()), parent: nameSchema, parentColumns: z.array(z.string()) }),
  ),
  error: z.string().optional().describe('Why it cannot be described'),
});

export type Place = z.infer<typeof placeSchema>;
export type TableFacts = z.infer<typeof tableFactsSchema>;

export async function describeTable(
  { role, nameCase, ...place }: Place,
  connections: Connections,
): Promise<TableFacts> {
  if (role === 'target') {
    const mapping = connections.withNameCase({ name: '', source: place, target: { ...place, nameCase } });
    const { table, columns } = await connections.withTarget(
      place.connection,
      (target) => target.inspect(targetTableOf(mapping), undefined, place.file),
      'read',
    );
    const loadable = columns?.filter(({ generated }) => !generated);
    return { table, columns: loadable?.map(shown) ?? null, primaryKey: [], foreignKeys: [] };
  }
  return connections.withSource(place.connection, async (source) => {
    const { table, columns, primaryKey, joinedTo = [] } = await source.describe(place);
    const foreignKeys = table && joinedTo.length > 0 ? await foreignKeysOf(table, source) : [];
    return { table: table ?? undefined, columns: columns.map(shown), primaryKey, foreignKeys };
  });
}

function shown({ name, native, type }: Column): NonNullable<TableFacts['columns']>[number] {
  const typeName = native.name.replace(/ COLLATE .*/, '');
  return { name, type: typeName, isNumber: ['integer', 'decimal', 'float'].includes(type.kind) };
}

/** The keys only suggest joins, so a source that cannot describe its structure simply has none. */
async function foreignKeysOf({ schema = '', name }: TableName, source: Source): Promise<TableFacts['foreignKeys']> {
  const table = { schema, name };
  try {
    const structure = await source.describeStructure?.({ tables: [table], wildcards: [] });
    const keys = structure?.tables.find((one) => nameKey(one) === nameKey(table))?.foreignKeys ?? [];
    return keys.map(({ columns, parent, parentColumns }) => ({ columns, parent, parentColumns }));
  } catch {
    return [];
  }
}
