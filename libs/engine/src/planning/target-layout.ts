import {
  addedColumn,
  type Column,
  type ColumnType,
  commonType,
  findByName,
  holds,
  inTargetCase,
  isTemporal,
  itemAt,
  type LoadedColumn,
  type LoadPlan,
  MillraceError,
  type ObservedColumn,
  onlyRemoves,
  type ReadColumn,
  requireByName,
  rulesOf,
  sameType,
  type ValueCheck,
  showTableName,
  suggestion,
  widen,
} from '#model';
import { afterMask } from '../values/mask-rows.js';
import { sizeKey } from '../values/measured-sizes.js';
import { ChosenTypes } from './chosen-types.js';
import { ColumnSizing } from './column-sizing.js';
import { EnumColumns, sortsDifferently } from './enum-columns.js';
import { managedColumns } from './managed-columns.js';
import type { PlanFacts } from './plan-facts.js';
import type { ProjectedColumn } from './projection.js';
import { valueCheckOf } from './value-checks.js';

/** Decides where each column goes, and how the target must grow for that. Nothing is narrowed or dropped. */
export class TargetLayout {
  readonly transform: LoadedColumn[] = [];
  readonly workColumns: ReadColumn[] = [];
  readonly valueChecks: ValueCheck[] = [];
  readonly managed: LoadPlan['managedColumns'];
  /** All the columns of a new table, or those that an existing one lacks. */
  readonly added: Column[] = [];
  readonly widened: Column[] = [];
  /** The columns that the target lacks and does not get. */
  readonly leftOut: string[] = [];
  /** The columns to store in the state, for the next run to compare with. */
  readonly remembered: Column[] = [];
  readonly warnings: string[] = [];
  private readonly enums: EnumColumns;
  private readonly chosen: ChosenTypes;
  private readonly sizing: ColumnSizing;
  /** The columns whose type was chosen by their values, by their names in the read. */
  private readonly sized = new Map<string, ValueCheck['sizing']>();

  constructor(private readonly facts: PlanFacts) {
    const { read, projection, capabilities, target, mapping } = facts;
    this.enums = new EnumColumns(facts);
    this.chosen = new ChosenTypes(facts, this.enums, this.warnings);
    this.sizing = new ColumnSizing(capabilities, target.measured, target.fileFormat === 'parquet');
    for (const [index, column] of read.columns.map(afterMask).entries()) {
      const projected = projection.columns[index];
      const loaded = projected && !projected.carried ? this.place(column, projected) : undefined;
      const work = loaded ? (capabilities.stagedAs?.(loaded, column) ?? loaded) : capabilities.storedAs(column);
      this.workColumns.push({ ...work, nullable: column.nullable, role: column.role });
      if (projected && loaded)
        this.transform.push({ input: 0, column: index, target: loaded, ...this.switches(projected, loaded) });
      if (projected) this.addValueCheck(index, column, work, projected);
    }
    const { managed, missing } = managedColumns(facts);
    this.managed = managed;
    this.added.push(...missing);
    if (capabilities.fixedTables && this.added[0]) {
      const { name } = this.added[0];
      const hint = suggestion(name, target.columns?.map((column) => column.name) ?? []);
      const remedy = 'rename it or leave it out under "columns", or set options.detectTargetChanges';
      throw new MillraceError('not_found', `${showTableName(target.table)} has no column "${name}": ${remedy}${hint}`);
    }
    if (mapping.options?.disableTargetDdl && this.added[0]) {
      const lack = target.columns ? `has no column "${this.added[0].name}"` : 'does not exist';
      throw new MillraceError(
        'not_found',
        `table ${showTableName(target.table)} ${lack}, and options.disableTargetDdl is set`,
      );
    }
    this.checkNames();
  }

  /** The columns that earlier runs read and this one does not. */
  get former(): Column[] {
    return this.readBefore.filter(({ name }) => !this.remembered.some((column) => column.name === name));
  }

  /**
   * Whether the types are fixed. Readers of several Parquet files use the first one's types, and would round or refuse
   * wider values.
   */
  private get keepsTypes(): boolean {
    const { target, options, mapping } = this.facts;
    const isEmptied = options.truncateTarget === true || (mapping.options?.beforeLoad ?? 'keep') !== 'keep';
    return target.hasTypedParts === true && !isEmptied;
  }

  private get readBefore(): Column[] {
    const { columns, formerColumns = [] } = this.facts.state;
    return [...(columns ?? []), ...formerColumns];
  }

  /** Finds, adds or widens the target column for this column. Returns undefined if it is not loaded. */
  private place(column: Column, projected: ProjectedColumn): Column | undefined {
    const { mapping, projection, target, state, capabilities } = this.facts;
    const { detectSourceChanges = true, detectTargetChanges } = mapping.options ?? {};
    const disableTargetDdl = capabilities.fixedTables ?? mapping.options?.disableTargetDdl;
    const declared = projected.settings?.type ?? projected.declaredType;
    const wanted = declared === undefined ? column : capabilities.declaredAs(column.name, declared);
    this.remembered.push({ ...wanted });
    // A declared decimal that the target lacks is sized like any other.
    const asked = declared === undefined ? column : addedColumn(column.name, commonType(declared) ?? wanted.type);
    const sizable = asked.type.kind === column.type.kind && (declared === undefined || wanted.type.kind === 'text');
    const inKey = projection.key.includes(projected);
    const removing = onlyRemoves(rulesOf(mapping));
    const unclaimed = (target.columns ?? []).filter(
      ({ name }) => name === column.name || !projection.columns.some((other) => other.name === name),
    );
    if (removing) return inKey ? requireByName('key column', column.name, unclaimed) : undefined;

    const existing = findByName(column.name, unclaimed);
    if (!existing) {
      const newInSource = state.columns?.every(({ name }) => name !== column.name) && !disableTargetDdl;
      if (target.columns && detectTargetChanges && !newInSource && !inKey) return void this.leftOut.push(column.name);
      if (!projected.settings && projected.sourceColumn !== undefined && projected.sourceColumn !== column.name) {
        this.warnings.push(
          `the target cannot have a column "${projected.sourceColumn}", so it is named "${column.name}"`,
        );
      }
      const added = this.withinRoom({
        ...(this.chosen.newColumn(column, projected) ||
          (sizable && this.newSizedColumn(asked, inKey)) ||
          (this.enums.newColumn(wanted) ?? this.newColumnFor(wanted, inKey && declared === undefined))),
        name: inTargetCase(mapping, column.name),
        nullable: true,
      });
      this.added.push(added);
      return added;
    }
    if (existing.generated) return undefined;
    const { readBefore } = this;
    const previous =
      readBefore.find(({ name }) => name === column.name) ??
      readBefore.find(({ name }) => name.toLowerCase() === column.name.toLowerCase()) ??
      this.ofOtherOrigin(existing, wanted);
    // Only a change in the source widens a column. One that its owner made narrow stays so, and values must fit it.
    const changed = previous !== undefined && previous.native.name !== wanted.native.name;
    const mayAlter = detectSourceChanges && !disableTargetDdl;
    const chosen = this.chosen.existingColumn(existing, column, projected, { previous, mayAlter });
    if (chosen?.isRedefined) this.widened.push(chosen);
    if (chosen) return chosen;
    const wider =
      (sizable ? this.resized(existing, asked, changed, mayAlter) : undefined) ??
      (changed && mayAlter ? this.wider(existing, wanted, inKey) : undefined);
    if (wider && wider !== existing) this.widened.push(wider);
    const placed = wider ?? (mayAlter ? this.enums.withEnumChange(existing, wanted, previous) : existing);
    if (sortsDifferently(placed, wanted)) {
      this.warnings.push(`column "${existing.name}" sorts its labels in another order than the source's enum does`);
    }
    return placed;
  }

  /** Returns the column as another source of a shared table has it, if its type differs there. */
  private ofOtherOrigin(existing: Column, { name, native }: Column): Column | undefined {
    const { mapping, state, target } = this.facts;
    // After its first load a source is not given the others' states, so a column that is new to it came from one of
    // them.
    if (mapping.origin && state.columns) return existing;
    return (mapping.origin ? target.states : [])
      .flatMap(({ columns }) => findByName(name, columns ?? []) ?? [])
      .find((other) => other.native.name !== native.name);
  }

  private newSizedColumn(wanted: Column, inKey: boolean): Column | undefined {
    // An array in the key is not made a list, since rows are matched by its text.
    if (inKey && wanted.type.kind === 'other') return undefined;
    const earlier = findByName(wanted.name, this.readBefore)?.sizedAs;
    const sized = this.sizing.newColumn(wanted, sizeKey('target', wanted.name), earlier);
    if (sized?.warning) this.warnings.push(sized.warning);
    if (sized?.sizing) this.noteSized(wanted.name, sized.column, sized.sizing);
    return sized?.column;
  }

  /**
   * Resizes a column that Millrace sized, or a number whose source has just lost its precision. Returns undefined for
   * others.
   */
  private resized(existing: Column, wanted: Column, changed: boolean, mayAlter: boolean): Column | undefined {
    const { capabilities, target } = this.facts;
    const key = sizeKey('target', wanted.name);
    if (existing.type.kind === 'other' && existing.type.listOf) this.sized.set(wanted.name, undefined);
    if (!this.sizing.needsDigits(wanted) || !['integer', 'decimal'].includes(existing.type.kind)) return undefined;
    const wasSized = target.states
      .flatMap(({ columns, formerColumns = [] }) => [...(columns ?? []), ...formerColumns])
      .some(({ name, sizedAs }) => name === wanted.name && sizedAs && holds(existing.type, sizedAs));
    const drifts = changed && mayAlter && !wasSized && !this.keepsTypes;
    if (!wasSized && !drifts) return undefined;
    // Readers of several Parquet files take the type of the first, and would round the values of a wider one.
    const grown =
      drifts || (mayAlter && !capabilities.writesFiles) ? this.sizing.grownColumn(existing, key) : undefined;
    if (drifts && (!grown || this.sizing.needsText(key))) return undefined;
    const fits = grown !== undefined && sameType(this.withinRoom(grown).type, grown.type);
    const column = fits && !sameType(grown.type, existing.type) ? { ...grown, nullable: existing.nullable } : existing;
    this.noteSized(wanted.name, column, fits ? { key, mayBecomeText: drifts } : undefined);
    return column;
  }

  private noteSized(name: string, { type }: Column, sizing: ValueCheck['sizing']): void {
    this.sized.set(name, sizing);
    itemAt(this.remembered, this.remembered.length - 1).sizedAs = type;
  }

  private newColumnFor(wanted: ObservedColumn, inKey: boolean): Column {
    const { capabilities } = this.facts;
    const stored = (inKey && capabilities.keyStoredAs?.(wanted)) || capabilities.storedAs(wanted);
    if (stored.type.kind !== 'text' || !wanted.observedType) return stored;
    return capabilities.storedAs(addedColumn(wanted.name, wanted.observedType));
  }

  private wider(existing: Column, wanted: Column, inKey: boolean): Column | undefined {
    const { capabilities } = this.facts;
    if (existing.type.kind === 'other' || holds(existing.type, wanted.type)) return undefined;
    if (existing.type.kind === 'float' && wanted.type.kind === 'decimal' && !wanted.type.digits) {
      const exact = capabilities.storedAs(addedColumn(existing.name, wanted.type));
      const holdsBoth =
        sameType(exact.type, wanted.type) && !capabilities.writesFiles && this.withinRoom(exact) === exact;
      return holdsBoth ? { ...exact, nullable: existing.nullable, isFromFloat: true } : undefined;
    }
    const wider = capabilities.storedAs(addedColumn(existing.name, widen(existing.type, wanted.type)));
    // Parquet would get such a number as text.
    if (this.sizing.needsDigits(wider)) return undefined;
    if (this.keepsTypes && existing.type.kind !== 'text') return undefined;
    if (wider.type.kind === 'text' && existing.type.kind !== 'text') {
      // Old and new rows would have different text forms, and a key would no longer find its row.
      const changesText = isTemporal(existing.type) || (inKey && existing.type.kind !== 'integer');
      if (changesText || capabilities.storedAs(wanted).type.kind !== 'text') return undefined;
    }
    const fitted = this.withinRoom(wider);
    if (fitted !== wider && (!holds(fitted.type, existing.type) || holds(existing.type, fitted.type))) return undefined;
    return { ...fitted, nullable: existing.nullable, collation: existing.collation };
  }

  private withinRoom(column: Column): Column {
    const { target, capabilities } = this.facts;
    if (!target.columns || !capabilities.fitIntoTable) return column;
    const present = target.columns.map((old) => this.widened.find(({ name }) => name === old.name) ?? old);
    return capabilities.fitIntoTable(column, [...present, ...this.added], target.indexes ?? []);
  }

  private switches(
    { name, settings }: ProjectedColumn,
    target: Column,
  ): Pick<LoadedColumn, 'insert' | 'onChange' | 'required' | 'tags' | 'title' | 'width'> {
    const { mapping, projection } = this.facts;
    const { ignore = [], overwrite = [], effectiveColumn } = mapping.scd ?? {};
    const among = (names: string[]): boolean =>
      names.some((listed) => requireByName('scd column', listed, projection.columns).name === name);
    const ignored =
      settings?.update === false || among([...ignore, ...(effectiveColumn === undefined ? [] : [effectiveColumn])]);
    const insert = settings?.insert !== false;
    const required = settings?.checkNull === true || (insert && !target.nullable && !onlyRemoves(rulesOf(mapping)));
    return {
      insert,
      onChange: among(overwrite) ? 'overwrite' : ignored ? 'ignore' : 'update',
      required,
      tags: settings?.tags,
      title: settings?.title,
      width: settings?.width,
    };
  }

  private addValueCheck(index: number, column: Column, work: Column, { roundTo }: ProjectedColumn): void {
    const { mapping, capabilities } = this.facts;
    const check = valueCheckOf(index, column, work, capabilities, mapping.rejects !== undefined, roundTo);
    if (this.chosen.has(column))
      return void this.valueChecks.push(...this.chosen.valueChecks(index, column, work, check));
    if (!check) return;
    if (!this.sized.has(column.name))
      return void this.valueChecks.push({ ...check, ...this.outgrown(work, column.type) });
    const limits = { ...check.limits, finite: true } as const;
    this.valueChecks.push({ ...check, limits, sizing: this.sized.get(column.name), isSized: true });
  }

  private outgrown(work: Column, from: ColumnType): Pick<ValueCheck, 'needs' | 'isSized'> {
    const { capabilities, target } = this.facts;
    if (this.keepsTypes && target.columns && !holds(work.type, from)) return { isSized: true };
    if (!capabilities.fitIntoTable || work.type.kind === 'other' || holds(work.type, from)) return {};
    const wider = capabilities.storedAs(addedColumn(work.name, widen(work.type, from)));
    return wider.type.kind !== 'text' && this.withinRoom(wider) === work ? { needs: wider.native.name } : {};
  }

  /** Refuses names that are too long or that collide, since databases shorten or merge them without an error. */
  private checkNames(): void {
    const { read, target, capabilities } = this.facts;
    for (const { name } of [target.table, ...this.added]) checkName(name, this.facts);
    const claimedBy = new Map<string, string>();
    for (const loaded of this.transform) {
      const name = capabilities.caseSensitiveNames ? loaded.target.name : loaded.target.name.toLowerCase();
      const sourceName = itemAt(read.columns, loaded.column).name;
      if (claimedBy.has(name)) {
        const pair = `"${claimedBy.get(name)}" and "${sourceName}"`;
        throw new MillraceError(
          'invalid_config',
          `columns ${pair} would be one in the target; rename one under "columns"`,
        );
      }
      claimedBy.set(name, sourceName);
    }
  }
}

export function checkName(name: string, { capabilities }: PlanFacts): void {
  const { maxNameBytes } = capabilities;
  const problem = name === '' && capabilities.sql ? 'is empty' : capabilities.whyBadName?.(name);
  if (problem)
    throw new MillraceError(
      'invalid_config',
      `the target refuses the name "${name}", which ${problem}; give it another`,
    );
  if (maxNameBytes !== null && Buffer.byteLength(name) > maxNameBytes) {
    throw new MillraceError('invalid_config', `the name "${name}" is longer than the target's ${maxNameBytes} bytes`);
  }
}
