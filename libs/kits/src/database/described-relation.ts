import type { Column, ReadColumn, SourceDescription, TableName } from '#model';
import { Relation } from '#sql';

/** A source's table or query, with what the database knows of it. */
export interface DescribedRelation extends SourceDescription {
  relation: Relation;
  table: Required<TableName> | null;
  indexed: string[];
  /** The columns that this login may not select. */
  unreadable: string[];
  /** Both are as in `TableAccess`. */
  divisibleBytes?: number;
  isSmall?: boolean;
  /** Whether it has a limit or an offset. */
  sliced: boolean;
}

/** A column or an expression of the source. */
export interface Operand {
  sql: string;
  column: Column;
}

export interface SelectedColumn {
  expression: string;
  column: ReadColumn;
}
