import { createHash } from 'node:crypto';
import {
  changeFeedOf,
  type ColumnOrigin,
  findByName,
  itemAt,
  type LoadedColumn,
  mentionsName,
  type StateContent,
} from '#model';
import { maskId } from '../values/mask-rows.js';
import { keepsOldLabels } from './enum-columns.js';
import type { PlanFacts } from './plan-facts.js';
import type { ProjectedColumn } from './projection.js';
import type { TargetLayout } from './target-layout.js';

/** Compares how this run fills each column with how the rows in the target were filled. */
export class ColumnChanges {
  constructor(
    private readonly facts: PlanFacts,
    private readonly layout: TargetLayout,
  ) {}

  /** The columns in which loaded rows lack what they would get today, and which reading those rows again would fill. */
  get unfilled(): string[] {
    const { state } = this.facts;
    // The log reader itself reloads for a new column that has values, and a file that was loaded has not gained one.
    // But a column that the target has already may hold the values of an earlier column of that name.
    const needsNoFilling = (loaded: LoadedColumn): boolean =>
      this.isNewInSource(this.projected(loaded)) &&
      (state.position?.kind === 'files' ||
        (changeFeedOf(this.facts.mapping) === 'cdc' && this.layout.added.includes(loaded.target)));
    return this.changed
      .filter((loaded) => loaded.onChange !== 'ignore' && !needsNoFilling(loaded))
      .map((loaded) => this.projected(loaded).name);
  }

  /** The target's columns that may hold values which a mask is now meant to hide. */
  get unmasked(): string[] {
    const { state, target } = this.facts;
    if (!this.hasLoadedRows) return [];
    const { transform } = this.layout;
    return transform.flatMap((loaded) => {
      const column = this.projected(loaded);
      const { mask } = this.originOf(column);
      const before = this.originBefore(column);
      // State format 1 does not say whether a column was emptied by a mask.
      const isUnknown = !state.origins && mask === 'nullify';
      if (mask === undefined || (before?.mask === mask && !isUnknown)) return [];
      const formerName = findByName(column.sourceColumn ?? column.name, state.columns ?? [])?.name;
      const former = formerName === undefined ? undefined : findByName(formerName, target.columns ?? []);
      const leftBehind = former && !transform.some((other) => other.target.name === former.name);
      return [
        ...(this.layout.added.includes(loaded.target) ? [] : [loaded.target.name]),
        ...(leftBehind ? [former.name] : []),
      ];
    });
  }

  /** The target's columns whose values in the loaded rows were made in another way. */
  get changedInTarget(): string[] {
    return this.changed.map(({ target }) => target.name);
  }

  /** The parts of the state that the next run compares its columns with. */
  get nextState(): Pick<StateContent, 'origins' | 'unreadColumns' | 'unevenColumns'> {
    const { projection, source, state } = this.facts;
    const origins = projection.columns.map((column) => [column.name, this.originOf(column)] as const);
    const uneven = [...(state.unevenColumns ?? []), ...this.changed.map((loaded) => this.projected(loaded).name)];
    return {
      origins: Object.fromEntries(origins.filter(([, origin]) => Object.keys(origin).length > 0)),
      unreadColumns: source.columns
        .map(({ name }) => name)
        .filter((name) => !projection.columns.some(({ sourceColumn }) => sourceColumn === name)),
      unevenColumns: this.hasLoadedRows ? [...new Set(uneven)] : [],
    };
  }

  private get hasLoadedRows(): boolean {
    const { state, target, options } = this.facts;
    return state.columns !== null && target.columns !== null && !target.isEmpty && !options.truncateTarget;
  }

  private get changed(): LoadedColumn[] {
    if (!this.hasLoadedRows) return [];
    return this.layout.transform.filter((loaded) => {
      const column = this.projected(loaded);
      const lastRead = findByName(column.name, this.facts.state.columns ?? []);
      if (keepsOldLabels(lastRead, itemAt(this.facts.read.columns, loaded.column), loaded.target)) return true;
      const [before, now] = [this.originBefore(column), this.originOf(column)];
      const isSame = before && (['from', 'computed', 'mask'] as const).every((part) => before[part] === now[part]);
      return !isSame || this.layout.added.includes(loaded.target);
    });
  }

  private projected({ column }: LoadedColumn): ProjectedColumn {
    return itemAt(this.facts.projection.columns, column);
  }

  /** Returns how the last run filled the column, or undefined if it did not read the column. */
  private originBefore(column: ProjectedColumn): ColumnOrigin | undefined {
    const { columns, origins } = this.facts.state;
    const read = findByName(column.name, columns ?? []);
    if (!read) return undefined;
    if (origins) return Object.hasOwn(origins, read.name) ? origins[read.name] : {};
    // In state format 1, only a column's type shows that it was masked, and a declared type hides even that.
    const { mask, settings } = column;
    const wasRaw = (mask === 'hmac' || mask === 'redact') && settings?.type === undefined && read.native.name !== mask;
    return { ...this.originOf(column), ...(wasRaw && { mask: undefined }) };
  }

  private isNewInSource(column: ProjectedColumn): boolean {
    const { columns, unreadColumns = [] } = this.facts.state;
    const { name, sourceColumn } = column;
    return sourceColumn === name && !unreadColumns.includes(name) && !findByName(name, columns ?? []);
  }

  /**
   * Describes how the column is filled. An expression that reads no column is ignored, since it may be a constant that
   * is meant only for the rows of one run.
   */
  private originOf({ name, sourceColumn, expression, formula, settings }: ProjectedColumn): ColumnOrigin {
    const isRenamed = sourceColumn !== undefined && sourceColumn.toLowerCase() !== name.toLowerCase();
    const readsRow = this.facts.source.columns.some((column) => mentionsName(expression ?? '', column.name));
    const computed = (readsRow ? expression : formula)?.replace(/\s+/g, ' ').trim();
    return {
      ...(isRenamed && { from: sourceColumn }),
      ...(computed && { computed: createHash('sha256').update(computed).digest('hex').slice(0, 12) }),
      ...(settings?.mask && { mask: maskId(settings.mask) }),
    };
  }
}
