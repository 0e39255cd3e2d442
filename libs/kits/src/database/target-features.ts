import type { Column, EnumChange, NamedType, TableName } from '#model';
import type { ForeignKey, TargetStructure } from '#sql';

/** What a target's session can tell of the objects around a table. A database leaves out what it does not have. */
export interface TargetFeatures {
  /** `forRejects` asks also for what is needed only to tell which rows the table would refuse. */
  structureOf?(table: Required<TableName>, forRejects: boolean, keys?: ForeignKey[]): Promise<TargetStructure>;
  /** Where finding a table's children reads all foreign keys: those from and to many tables at once, for `structureOf`. */
  foreignKeysAround?(tables: Required<TableName>[]): Promise<ForeignKey[]>;
  /** Where views keep a table from being dropped, or the named columns from changing their types. */
  dependentsOf?(table: Required<TableName>, columns?: string[]): Promise<Dependents>;
  /** The views whose rows come from the table, directly or through other views. */
  viewsOver?(table: Required<TableName>): Promise<TableName[]>;
  /** Whether a new table of the schema would be replicated to subscribers, under whatever name it has. */
  publishesNewTables?(schema: string): Promise<boolean>;
  /** Where enums are types with names of their own. */
  typesIn?(schema: string): Promise<NamedType[]>;
  changeEnum?(change: EnumChange): Promise<void>;
  /** Those of the texts that are no value of the column's type. */
  refusedValues?(column: Column, texts: string[]): Promise<string[]>;
}

export interface Dependents {
  /** The views, for messages. */
  names: string[];
  drop: string[];
  /** Statements that make them again as they were. */
  restore: string[];
}

export const NO_DEPENDENTS: Dependents = { names: [], drop: [], restore: [] };
