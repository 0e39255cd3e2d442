import {
  addedColumn,
  type Column,
  type ColumnType,
  type ValueCheck,
  type TargetCapabilities,
  type TargetInspection,
  TEXT,
  type ValueSize,
  widen,
} from '#model';
import type { MeasuredSizes } from '../values/measured-sizes.js';
import { NO_SIZE } from '../values/value-size.js';

/** An inspection, with the value sizes that earlier plans of the same run have measured for that target. */
export interface MeasuredTarget extends TargetInspection {
  measured?: MeasuredSizes;
}

export interface SizedColumn {
  column: Column;
  /** Absent if no other type could hold more values. */
  sizing?: ValueCheck['sizing'];
  warning?: string;
}

/** The greatest precision of Parquet as DuckDB writes it, and of most databases. */
const USUAL_PRECISION = 38;
/** The first digits and scale leave room to widen to the 20 decimals of a quotient in PostgreSQL. */
const FIRST_WHOLE_DIGITS = 18;
const FIRST_SCALE = 9;
const QUOTIENT_SCALE = 20;

/**
 * Chooses the columns whose type depends on their values: decimals that declare no digits or more than the target has,
 * and arrays that become lists. The first plan assumes ordinary values. If the run meets others, it measures them and
 * plans again.
 */
export class ColumnSizing {
  constructor(
    private readonly capabilities: TargetCapabilities,
    private readonly measured: MeasuredSizes = {},
    private readonly isParquet = false,
  ) {}

  /** Whether it is a decimal that the target has no type for, although it may have one for its values. */
  needsDigits(column: Column): boolean {
    return column.type.kind === 'decimal' && !this.stores(column);
  }

  /**
   * Chooses a new column's type, or returns undefined if that does not depend on its values. `earlier` is the type that
   * the last run chose, for a file that is written anew.
   */
  newColumn(wanted: Column, key: string, earlier?: ColumnType): SizedColumn | undefined {
    const { name, type } = wanted;
    const element = type.kind === 'other' ? type.arrayOf : undefined;
    if (element ? !this.hasLists : !this.needsDigits(wanted)) return undefined;
    const size = this.measured[key] ?? sizeOfType(earlier);
    const chosen =
      size.needsText === undefined && (element ? this.listFor(element, size) : this.decimalFor(type, size));
    if (chosen) return { column: this.column(name, chosen), sizing: { key, mayBecomeText: true } };
    const cause = size.needsText ?? `numbers with ${size.whole} digits before the point and ${size.scale} after it`;
    const warning = `column "${name}" is stored as text, since it has ${cause}, which no ${element ? 'list' : 'decimal'} of the target can hold`;
    return { column: this.column(name, TEXT), warning };
  }

  /**
   * Returns a decimal that holds both the values of `existing` and the measured ones, or undefined if the target has
   * none.
   */
  grownColumn(existing: Column, key: string): Column | undefined {
    const { whole, scale } = this.measured[key] ?? NO_SIZE;
    const grown = this.column(existing.name, widen(existing.type, decimal(whole, scale)));
    return this.stores(grown) ? grown : undefined;
  }

  needsText(key: string): boolean {
    return this.measured[key]?.needsText !== undefined;
  }

  private get hasLists(): boolean {
    const list = this.column('', { kind: 'other', listOf: TEXT });
    return list.type.kind === 'other' && (this.isParquet || !this.capabilities.writesFiles);
  }

  private get widensScale(): boolean {
    const { capabilities } = this;
    const [narrow, wide] = [this.column('n', decimal(1, 1)), this.column('n', decimal(1, 2))];
    return !capabilities.writesFiles && (capabilities.fitIntoTable?.(wide, [narrow], []) ?? wide) !== narrow;
  }

  private listFor(element: ColumnType, size: ValueSize): ColumnType | undefined {
    const listOf = this.needsDigits(addedColumn('', element)) ? this.decimalFor(element, size, false) : element;
    return listOf && { kind: 'other', listOf };
  }

  /** Chooses a decimal's digits. A column that cannot be widened later gets the greatest precision at once. */
  private decimalFor(type: ColumnType, size: ValueSize, widens = this.widensScale): ColumnType | undefined {
    const declared = type.kind === 'decimal' ? type.digits : null;
    let scale = Math.max(size.scale, Math.min(declared?.scale ?? FIRST_SCALE, QUOTIENT_SCALE));
    let whole = Math.max(size.whole, widens && !declared ? FIRST_WHOLE_DIGITS : USUAL_PRECISION - scale);
    while (!this.stores(addedColumn('', decimal(whole, scale)))) {
      if (whole > size.whole) whole--;
      else if (scale > size.scale) scale--;
      else return undefined;
    }
    return decimal(whole, scale);
  }

  private stores(column: Column): boolean {
    const { type } = this.capabilities.storedAs(column);
    if (type.kind === 'text') return false;
    return !this.isParquet || type.kind !== 'decimal' || (type.digits?.precision ?? Infinity) <= USUAL_PRECISION;
  }

  private column(name: string, type: ColumnType): Column {
    return this.capabilities.storedAs(addedColumn(name, type));
  }
}

function decimal(whole: number, scale: number): ColumnType {
  return { kind: 'decimal', digits: { precision: Math.max(whole + scale, 1), scale } };
}

function sizeOfType(type: ColumnType | undefined): ValueSize {
  const number = type?.kind === 'other' ? type.listOf : type;
  if (number?.kind !== 'decimal' || !number.digits) return NO_SIZE;
  return { whole: number.digits.precision - number.digits.scale, scale: number.digits.scale };
}
