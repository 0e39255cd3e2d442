import { z } from 'zod';
import {
  CHANGE_FEEDS,
  type ChangeFeed,
  LOAD_TYPES,
  type LoadRules,
  type LoadType,
  type LoadTypeDefinition,
} from '../load-types.js';
import { parseTableName, showTableName, type TableName } from '../names.js';
import type { FeedUse, SourceUse } from '../source.js';
import { resourceNameSchema } from './fields.js';
import {
  type incrementalSchema,
  loadSettings,
  overrideSchema,
  sourceSchema,
  type splitSchema,
  targetSchema,
} from './mapping-settings.js';
import { scheduleSchema } from './schedule.js';

/** Settings that only one load type has. */
export const LOAD_OF_SETTING = { ifExists: 'match', ifNotExists: 'match', scd: 'scd2' } as const;

export const mappingSchema = z
  .strictObject({
    name: resourceNameSchema.optional(),
    source: sourceSchema,
    target: targetSchema,
    ...loadSettings,
    schedule: scheduleSchema.optional().describe('When a server runs it'),
    overrides: z.array(overrideSchema).optional().describe('For the tables of a wildcard; merged in order'),
  })
  .superRefine((mapping, context) => {
    const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
    if (!isWildcard(mapping)) {
      if (mapping.source.exclude) refuse(['source', 'exclude'], 'needs a * in source.table');
      if (mapping.overrides) refuse(['overrides'], 'needs a * in source.table');
    } else if (mapping.overrides?.length) {
      // An override may complete the settings, so they are checked for each table, once merged.
      return;
    }
    if (loadTypeOf(mapping).reads === 'new range' && !mapping.incremental) {
      refuse(['load'], `${mapping.load} needs "incremental" with a column or an expression`);
    }
    if (mapping.incremental && !mapping.load) {
      refuse(['incremental'], 'needs "load", such as incremental_upsert: by default the target would be replaced');
    }
    if (changeFeedOf(mapping)) {
      if (mapping.incremental) refuse(['incremental'], 'cannot go with a change feed, which has its own position');
      if (mapping.source.query !== undefined) refuse(['source', 'query'], 'a change feed is read from a "table"');
    }
    if (mapping.cdc && changeFeedOf(mapping) !== 'cdc') refuse(['cdc'], 'needs load: cdc, or scd.changes: cdc');
    if (mapping.options?.onDelete && (!changeFeedOf(mapping) || mapping.scd)) {
      refuse(['options', 'onDelete'], `applies only to load: ${CHANGE_FEEDS.join(' or ')}`);
    }
    for (const setting of ['limit', 'offset'] as const) {
      if (keepsPosition(mapping) && mapping.source[setting] !== undefined) {
        const reason = 'the watermark would pass the rows outside the slice; load in parts with --from and --to';
        refuse(['source', setting], `cannot go with an incremental load: ${reason}`);
      }
    }
    for (const [setting, load] of Object.entries(LOAD_OF_SETTING)) {
      if (mapping[setting as keyof typeof LOAD_OF_SETTING] && mapping.load !== load)
        refuse([setting], `applies only to load: ${load}`);
    }
    if (mapping.onlyListedColumns && !mapping.columns?.length) refuse(['onlyListedColumns'], 'needs "columns"');
    if (mapping.source.query !== undefined && mapping.target.table === undefined) {
      refuse(['target'], 'needs "table", since the source is a query');
    }
  });

/** As the user wrote it. */
export type MappingInput = z.infer<typeof mappingSchema>;
export type Mapping = MappingInput & {
  name: string;
  /** Of a table that reads a log: the wildcard that it came from, whose tables share a slot. */
  wildcard?: string;
  /** Set for a run whose position is not kept, such as a repair. */
  oneOff?: true;
};
export type SourceSelection = z.infer<typeof sourceSchema> & { use?: SourceUse };
export type Override = z.infer<typeof overrideSchema>;
export type Incremental = z.infer<typeof incrementalSchema>;
export type Split = z.infer<typeof splitSchema>;

export function isWildcard({ source }: { source: SourceSelection }): boolean {
  return source.table?.includes('*') ?? false;
}

export function connectionNamesOf({ source, target, overrides = [] }: MappingInput): string[] {
  return [
    ...new Set([source.connection, target.connection, ...overrides.flatMap((one) => one.target?.connection ?? [])]),
  ];
}

export function loadTypeOf({ load = 'full_refresh' }: { load?: LoadType }): LoadTypeDefinition {
  return LOAD_TYPES[load];
}

/** The mapping's cursor, if its load type uses one. */
export function incrementalOf(mapping: MappingInput): Incremental | undefined {
  return loadTypeOf(mapping).reads === 'all' ? undefined : mapping.incremental;
}

export function changeFeedOf(mapping: MappingInput): ChangeFeed | undefined {
  return mapping.scd?.changes ?? CHANGE_FEEDS.find((feed) => feed === loadTypeOf(mapping).reads);
}

/** Undefined unless the mapping reads the source's log. */
export function feedUseOf(mapping: Mapping): FeedUse | undefined {
  if (changeFeedOf(mapping) !== 'cdc') return undefined;
  return { ...mapping.cdc, name: mapping.wildcard ?? mapping.name, reader: mapping.name };
}

/** Whether a run goes on from where the last one ended. */
export function keepsPosition(mapping: MappingInput): boolean {
  return (incrementalOf(mapping) ?? changeFeedOf(mapping)) !== undefined;
}

export function rulesOf(mapping: MappingInput): LoadRules {
  const preset = loadTypeOf(mapping);
  return {
    ifExists: mapping.ifExists ?? preset.ifExists,
    ifNotExists: mapping.ifNotExists ?? preset.ifNotExists,
    // Only a read of everything shows what is absent.
    ifAbsent: incrementalOf(mapping) ? 'keep' : preset.ifAbsent,
    ...(changeFeedOf(mapping) && {
      ifDeleted: preset.ifExists === 'version' ? 'close' : (mapping.options?.onDelete ?? 'flag'),
    }),
  };
}

/** A table's or a column's name as `target.nameCase` wants it. */
export function inTargetCase({ target }: MappingInput, name: string): string {
  if (target.nameCase === 'lower') return name.toLowerCase();
  return target.nameCase === 'upper' ? name.toUpperCase() : name;
}

export function targetTableOf(mapping: MappingInput): TableName {
  const { source, target } = mapping;
  const { schema = target.schema, name } =
    target.table === undefined
      ? { name: parseTableName(source.table ?? '', source.schema).name }
      : parseTableName(target.table, target.schema);
  return { schema, name: inTargetCase(mapping, name) };
}

/** `target` is the target table, with its schema. */
export function rejectsTableOf(mapping: MappingInput, target: TableName): TableName {
  const named = mapping.rejects?.table;
  const { schema = target.schema, name } =
    named === undefined ? { name: target.name + inTargetCase(mapping, '_rejects') } : parseTableName(named);
  return { schema, name };
}

export function withName(mapping: MappingInput): Mapping {
  const { source, target } = mapping;
  const from = source.table === undefined ? 'query' : showTableName(parseTableName(source.table, source.schema));
  const made = `${source.connection}.${from}-to-${target.connection}.${showTableName(targetTableOf(mapping))}`;
  return { ...mapping, name: mapping.name ?? asResourceName(made) };
}

export function asResourceName(text: string): string {
  return text.replace(/[\p{Cc}/\\]/gu, '_');
}

/** The target, with a table whose dots are part of its name. */
export function withTargetTable(target: MappingInput['target'], { schema, name }: TableName): MappingInput['target'] {
  if (schema !== undefined) return { ...target, schema, table: name };
  return { ...target, table: name.includes('.') ? `.${name}` : name };
}

/** A folder has no schemas, so all of a file's name goes into the default name of its target. */
export function withFileTarget<M extends MappingInput>(mapping: M): M {
  const { source, target } = mapping;
  if (target.table !== undefined || !source.table?.includes('.') || isWildcard(mapping)) return mapping;
  return { ...mapping, target: withTargetTable(target, { schema: target.schema, name: source.table }) };
}
