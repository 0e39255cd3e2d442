import { z } from 'zod';
import { type Column, type ColumnType, TEXT } from '#model';
import { countSchema } from '#kits/http/replies';

// Names are checked strictly, since they go into SOQL and paths unquoted.
const nameSchema = z.string().regex(/^\w+$/);
const flag = (unset: boolean): z.ZodDefault<z.ZodBoolean> => z.boolean().default(unset);

const fieldSchema = z.object({
  name: nameSchema,
  type: z.string(),
  length: countSchema.default(0),
  precision: countSchema.default(0),
  scale: countSchema.default(0),
  nillable: flag(true),
  filterable: flag(true),
  sortable: flag(true),
  createable: flag(true),
  updateable: flag(true),
  externalId: flag(false),
  idLookup: flag(false),
});

export const objectSchema = z.object({ name: nameSchema, fields: z.array(fieldSchema) });

export type SalesforceField = z.infer<typeof fieldSchema>;
export type SalesforceObject = z.infer<typeof objectSchema>;

/** The `attributes` value of a column that can identify a record. */
export const IDENTIFIES = 'idLookup';

const DECIMAL: ColumnType = { kind: 'decimal', digits: null };

/**
 * Declared sizes are ignored when reading, since formulas and API clients can store more digits or
 * characters.
 */
const TYPES: Record<string, ColumnType> = {
  boolean: { kind: 'boolean' },
  int: { kind: 'integer', bits: 64 },
  long: { kind: 'integer', bits: 64 },
  double: DECIMAL,
  currency: DECIMAL,
  percent: DECIMAL,
  date: { kind: 'date' },
  datetime: { kind: 'timestamptz', precision: 3 },
  time: { kind: 'time', precision: 3 },
  base64: { kind: 'binary' },
  complexvalue: { kind: 'json' },
  id: { kind: 'text', length: 18 },
};

/**
 * Whether the field is compound. Such fields are skipped, since each of their parts is a field too.
 */
export function isCompound({ type }: SalesforceField): boolean {
  return type === 'address' || type === 'location';
}

export function fitsBulk({ type }: Pick<SalesforceField, 'type'>): boolean {
  return type !== 'base64' && type !== 'complexvalue';
}

export function columnToRead({ name, type }: SalesforceField): Column {
  // Required fields can hold NULLs too, for example if they became required later.
  const nullable = name !== 'Id' && name !== 'SystemModstamp';
  return { name, nullable, type: TYPES[type] ?? TEXT, native: { system: 'salesforce', name: type, builtIn: true } };
}

/**
 * Describes a target field with its declared size, so that Salesforce never has to round a value.
 * Required fields are left for Salesforce to check.
 */
export function columnToLoad(field: SalesforceField): Column {
  const { length, precision, scale, createable, updateable } = field;
  const column = {
    ...columnToRead(field),
    nullable: true,
    generated: !createable && !updateable && field.name !== 'Id',
    ...((field.externalId || field.idLookup || field.name === 'Id') && { attributes: IDENTIFIES }),
  };
  const sized = (type: ColumnType, size: string): Column => ({
    ...column,
    type,
    native: { ...column.native, name: `${field.type}(${size})` },
  });
  if (column.type.kind === 'decimal' && precision > 0) {
    return sized({ kind: 'decimal', digits: { precision, scale } }, `${precision},${scale}`);
  }
  if (field.name === 'Id') return { ...column, type: TEXT };
  return column.type.kind === 'text' && length > 0 ? sized({ kind: 'text', length }, String(length)) : column;
}
