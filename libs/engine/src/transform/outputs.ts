import {
  type ColumnReference,
  type ColumnSettings,
  type Condition,
  type Expression,
  findByName,
  incrementalOf,
  isAggregated,
  soleReference,
  type SqlName,
  type SqlReader,
  toleratesRepeatedRows,
  type TargetExpression,
  unusedName,
} from '#model';
import type { Destination } from '../planning/destination.js';
import { columnsOf } from '../planning/projection.js';
import type { Output, Relation, Relations } from './relations.js';
import { inField, refuse, type Scope } from './scope.js';

const AGGREGATES = ['sum', 'count', 'min', 'max', 'avg'];

export interface TargetOutput extends Output {
  /** Set if the output is loaded into the work table only because an expression at the target uses it. */
  carried?: boolean;
  /**
   * Set if the target computes the value, and the output is only a placeholder. `column` is an index into the outputs.
   */
  atTarget?: TargetExpression<string>;
}

/** The columns and the filter that one destination applies to the joined rows. */
export class TargetOutputs {
  readonly outputs: TargetOutput[];
  readonly filter: Condition[];
  private readonly relation: Relation;
  private readonly aggregated: boolean;
  /** What each column that passes through reads. Its name would not tell, since an alias or a column may have a dot. */
  private readonly passing = new Map<ColumnSettings, ColumnReference>();

  constructor(
    private readonly destination: Destination,
    relation: Relation,
    private readonly relations: Relations,
    private readonly usual: Output['at'],
  ) {
    const { mapping, capabilities } = destination;
    const { columns = [], sharedColumns, filter } = mapping;
    this.relation = { ...relation, scope: relation.scope.with({ listed: sharedColumns }) };
    this.aggregated = isAggregated(mapping);
    this.outputs = this.listed().map((settings) =>
      settings.at === 'target'
        ? { name: settings.name, expression: ['NULL'], field: fieldOf(settings), at: usual, settings }
        : relations.output(this.relation, settings, fieldOf(settings), usual, this.passing.get(settings)),
    );
    for (const output of [...this.outputs]) {
      const { settings, field } = output;
      const { sql } = capabilities;
      if (settings?.at === 'target' && sql) output.atTarget = inField(field, () => this.parseAtTarget(settings, sql));
    }
    const scope = relation.scope.with({ listed: columns }, usual === 'transform' ? relations.engine : undefined);
    const field = `${destination.field}.filter`;
    this.filter = filter === undefined ? [] : [{ expression: inField(field, () => scope.parse(filter)), field }];
    if (this.aggregated && !this.outputs.some(({ aggregate }) => aggregate)) {
      refuse('columns: no aggregate is in use, so it is unclear whether the rows are to be grouped');
    }
    this.refusePartialSums();
    for (const listed of [columns, sharedColumns ?? []]) this.refuseRawCopies(listed);
  }

  private listed(): ColumnSettings[] {
    const { mapping, stored } = this.destination;
    const { columns = [], computed = [] } = mapping;
    const [first, another] = this.relation.nodes;
    const isJoin = another !== undefined || (mapping.source.from?.length ?? 0) > 1;
    if (!first || isJoin || this.aggregated) return columns.filter(({ enabled }) => enabled !== false);
    const available: { name: string }[] =
      'leaf' in first ? (first.leaf.description?.columns ?? []) : first.step.outputs;
    const alias = `${first.alias.toLowerCase()}.`;
    // Each listed column replaces the source column that it names. One that names none is placed as an expression is.
    const placed = columns.map((column): ColumnSettings => {
      const { name, sourceColumn: written = name, expression, enabled } = column;
      const isQualified = written.toLowerCase().startsWith(alias) && !findByName(written, available);
      const sourceColumn = isQualified ? written.slice(alias.length) : written;
      const isMade = findByName(written, computed) !== undefined || !findByName(sourceColumn, available);
      return { ...column, sourceColumn, expression: expression ?? (isMade && enabled !== false ? '' : undefined) };
    });
    return columnsOf({ ...mapping, columns: placed }, available, stored.columns).map(
      ({ name, sourceColumn = name, settings }) =>
        columns[placed.findIndex((column) => column === settings)] ??
        this.passedThrough(name, { alias: first.alias, column: sourceColumn }),
    );
  }

  private passedThrough(name: string, reference: ColumnReference): ColumnSettings {
    const settings = { name, sourceColumn: `${reference.alias}.${reference.column}` };
    this.passing.set(settings, reference);
    return settings;
  }

  private parseAtTarget(
    { name, sourceColumn = name, expression, aggregate }: ColumnSettings,
    reader: SqlReader,
  ): TargetExpression<string> {
    const sql = reader.enclose(expression ?? `source.${reader.identifier(sourceColumn)}`);
    const scope = this.relation.scope.with(
      { together: 'source' },
      this.usual === 'transform' ? this.relations.engine : undefined,
    );
    const calls = aggregate ? reader.callsIn(sql, AGGREGATES) : [];
    const names = reader
      .namesIn(sql)
      .filter(({ start }) => !calls.some((call) => call.start <= start && start < call.end));
    const parts: TargetExpression<string> = [];
    let at = 0;
    for (const found of [...calls, ...names].sort((a, b) => a.start - b.start)) {
      const text = sql.slice(found.start, found.end);
      const part =
        'name' in found
          ? this.meaningOf(found as SqlName, sql, scope, name)
          : this.carry(name, scope.parse(text), true);
      if (!part) continue;
      const isTotal = typeof part === 'object' && 'column' in part && this.outputs[part.column]?.aggregate === true;
      parts.push(sql.slice(at, found.start), isTotal ? { ...part, inSum: isInSum(sql, found) } : part);
      at = found.end;
    }
    return [...parts, sql.slice(at)];
  }

  private meaningOf(
    found: SqlName,
    sql: string,
    scope: Scope,
    user: string,
  ): TargetExpression<string>[number] | undefined {
    const { name, start, end, nested } = found;
    const qualifier = found.qualifier?.toLowerCase();
    if (qualifier === 'target') return { present: name, inSum: isInSum(sql, found) };
    if (qualifier === undefined && nested) return undefined;
    const listed = (this.destination.mapping.columns ?? []).filter(({ at }) => at !== 'target');
    const settings = qualifier === undefined || qualifier === 'source' ? findByName(name, listed) : undefined;
    const column = this.outputs.findIndex((output) => settings && output.settings === settings);
    if (column >= 0) return { column };
    if (settings) return this.add(this.relations.output(this.relation, settings, fieldOf(settings), this.usual));
    const expression = scope.resolve(found, sql.slice(start, end));
    return expression && this.carry(user, expression, false);
  }

  private carry(name: string, expression: Expression, aggregate: boolean): { column: number } {
    return this.add({ name, expression, aggregate, field: fieldOf({ name }), at: this.usual });
  }

  private add(output: Output): { column: number } {
    if (this.aggregated && !output.aggregate) {
      refuse(`"${output.name}" is neither a stored group nor an aggregate, so a group has no one value of it`);
    }
    const name = unusedName(
      output.name,
      this.outputs.map((one) => one.name),
    );
    return { column: this.outputs.push({ ...output, name, carried: true }) - 1 };
  }

  /**
   * Refuses to give a target, or an expression at the target, the raw value of a column that is listed only with a
   * mask.
   */
  private refuseRawCopies(listed: ColumnSettings[]): void {
    if (!listed.some(({ mask }) => mask)) return;
    const made = listed
      .filter(({ enabled, at }) => enabled !== false && at !== 'target')
      .map((settings) => this.relations.output(this.relation, settings, fieldOf(settings), this.usual));
    for (const masked of made.filter(({ settings }) => settings?.mask)) {
      const hidden = soleReference(masked.expression);
      const copies = ({ expression, settings }: Output): boolean => {
        const sole = soleReference(expression);
        return !settings?.mask && sole?.alias === hidden?.alias && sole?.column === hidden?.column;
      };
      const copy = hidden && !made.some(copies) && this.outputs.find(copies);
      if (copy)
        refuse(`${copy.field} would get the raw value that ${masked.field} masks; use "${masked.name}" instead`);
    }
  }

  /** Refuses to store an aggregate of only the new rows as it is, since it would overwrite the total. */
  private refusePartialSums(): void {
    const { mapping } = this.destination;
    if (!incrementalOf(mapping) || toleratesRepeatedRows(mapping) || !this.outputs.some(({ atTarget }) => atTarget))
      return;
    const used = this.outputs.flatMap(({ atTarget = [] }) =>
      atTarget.flatMap((part) => (typeof part === 'object' && 'column' in part ? part.column : [])),
    );
    const partial = this.outputs.find(
      ({ aggregate, settings }, index) => aggregate && !used.includes(index) && settings?.update !== false,
    );
    if (!partial || mapping.load === 'incremental_insert') return;
    refuse(
      `${partial.field}: it is of the new rows alone, and would overwrite the total; ` +
        `add it at the target, as in "target.${partial.name} + sum(…)" with at: target`,
    );
  }
}

function isInSum(sql: string, { start, end }: { start: number; end: number }): boolean {
  return /[+-]\s*$/.test(sql.slice(0, start)) || /^\s*[+-]/.test(sql.slice(end));
}

function fieldOf({ name }: { name: string }): string {
  return `column "${name}"`;
}
