import {
  contentOf,
  DIFFERENCE_KINDS,
  type Difference,
  type DifferenceCounts,
  incrementalOf,
  isSliced,
  type KeyChoice,
  type LoadPlan,
  type Mapping,
  MillraceError,
  type Plan,
  type Verification,
} from '#model';
import { asComparedLoad, maxDeletePercentOf, removalOf } from '../compare/compared-load.js';
import type { KeyGroup } from '../compare/key-group.js';
import { describeForeignTables, foreignTableOf } from '../planning/table-owner.js';
import type { DifferenceListener } from './find-differences.js';
import type { VerifiedCopy } from './verified-copy.js';

/** The reason for a reload that a repair leaves in the state, if another run has committed before it could. */
export const REPAIR_REQUESTED = 'verify has found differences to repair';

const READ_AGAIN = 'rows that the next run reads again and could then double';

/** A run of the mapping in which a comparison chooses the keys. */
export interface RepairRun {
  mapping: Mapping;
  amendPlan: (plan: Plan) => Plan;
}

/** Finds out which differences the mapping's own rules can mend, and makes the run that does it. */
export class Repair implements DifferenceListener {
  /** The reasons for which some keys are not repaired. */
  readonly reasonsToLeave = new Set<string>();
  private hasWork = false;

  constructor(private readonly copy: VerifiedCopy) {}

  reset(): void {
    this.reasonsToLeave.clear();
    this.hasWork = false;
  }

  consider({ willBeRead }: KeyGroup, counts: DifferenceCounts): void {
    const [reason] = [
      ...DIFFERENCE_KINDS.flatMap((kind) => (counts[kind] > 0 && this.whyLeft(kind)) || []),
      ...(willBeRead && this.leavesRecentKeys ? [READ_AGAIN] : []),
    ];
    if (reason) this.reasonsToLeave.add(reason);
    else this.hasWork = true;
  }

  /** Says what a repair would do about the differences that were found. */
  get outlook(): NonNullable<Verification['repairable']> {
    const refusal = this.whyRefused() ?? (this.hasWork ? null : 'this load cannot mend any of these differences');
    return { refusal, leaves: [...this.reasonsToLeave] };
  }

  /** Builds the run that makes the repair. Returns null if there is nothing that it may repair. */
  run(): RepairRun | null {
    const { copy, choice } = this;
    const refusal = this.whyRefused();
    if (refusal) throw new MillraceError('invalid_config', `cannot repair: ${refusal}`);
    if (!this.hasWork) return null;
    const { mapping, projection } = copy.facts;
    const loaded = projection.columns.filter((_, index) => copy.load.transform.some(({ column }) => column === index));
    return {
      // Under another name the mapping is planned as a first run, whose read can give any row.
      mapping: {
        ...mapping,
        name: `${mapping.name} (repair)`,
        oneOff: true,
        sourceMemory: copy.facts.selection.use?.memory,
        cdc: mapping.cdc && { ...mapping.cdc, snapshot: 'initial' },
        columns: loaded.map(({ name, sourceColumn, settings }) => settings ?? { name, sourceColumn }),
        onlyListedColumns: true,
        // These statements were written for a whole run, and may well empty the table.
        preSql: undefined,
        postSql: undefined,
        options: { ...mapping.options, failOnEmptySource: false },
      },
      amendPlan: (plan) => ({
        ...plan,
        reads: plan.reads.map((read) => ({ ...read, format: 'csv', choice })),
        commits: plan.commits.map((commit) => ({
          ...commit,
          loads: commit.loads.map((load) => this.amend(load, choice)),
        })),
      }),
    };
  }

  /**
   * Makes the load commit against the mapping's own state and keep its position, so that it and a run cannot both
   * commit.
   */
  private amend(planned: LoadPlan, choice: KeyChoice): LoadPlan {
    const { facts, load: ordinary } = this.copy;
    const load = asComparedLoad(planned, choice, facts.capabilities);
    const { generation, isSampled } = facts.target;
    return {
      ...load,
      stateKey: ordinary.stateKey,
      expectedVersion: facts.state.version,
      nextState: {
        ...contentOf(facts.state),
        // The repaired rows get no row hashes, though the next run may read them again.
        ...(this.leavesRowsUnrecorded && { targetIsAhead: true }),
        ...(facts.state.reload === REPAIR_REQUESTED && { reload: undefined }),
        // A table that is mended in full no longer counts as one that has lost rows.
        ...(this.reasonsToLeave.size === 0 && { generation }),
      },
      watch: isSampled && generation !== undefined ? { generation, addsRows: false } : undefined,
      oldHashes: 'keep',
      // The comparison has already found which rows the target lacks.
      recognition: undefined,
      // No row hashes are recorded, since they would belong to the repair's own floor and not to the mapping's.
      inputs: load.inputs.map((input) => ({
        ...input,
        columns: input.columns.map((column) => (column.role === 'record' ? { ...column, role: 'data' } : column)),
      })),
    };
  }

  private get choice(): KeyChoice {
    const { plan, facts, load } = this.copy;
    return {
      comparison: plan,
      mends: DIFFERENCE_KINDS.filter((kind) => !this.whyLeft(kind)),
      replaces: !plan.merges || load.emptying !== null,
      statuses: plan.merges || this.leavesRowsUnrecorded ? ['settled', 'recent'] : ['settled'],
      leavesRecentKeys: this.leavesRecentKeys,
      maxDeletePercent: maxDeletePercentOf(facts.mapping),
    };
  }

  private whyLeft(kind: Difference['kind']): string | undefined {
    const { plan, load } = this.copy;
    const { ifExists, ifNotExists, ifDeleted } = load.rules;
    if (kind === 'missing') return ifNotExists === 'insert' ? undefined : 'missing rows, since this load inserts none';
    if (load.emptying) return undefined;
    if (kind === 'extra') {
      // Under a change feed, an extra row is one whose delete the feed missed, unless it is another mapping's.
      const removes = removalOf(load) && !(ifDeleted && ifDeleted !== 'close' && this.sharesRows);
      return removes ? undefined : 'extra rows, since this load removes none';
    }
    if (plan.merges) {
      return ifExists === 'update' || ifExists === 'version'
        ? undefined
        : 'different rows, since this load updates none';
    }
    if (load.rejects ?? ifNotExists === 'reject')
      return 'different rows, since what would replace them could be rejected';
    return this.sharesRows ? "different rows, since they may be another mapping's; set target.scope" : undefined;
  }

  private get leavesRecentKeys(): boolean {
    const { plan, load } = this.copy;
    return !plan.merges && !load.emptying && !this.leavesRowsUnrecorded;
  }

  /** Whether a row in the scope may be another mapping's. */
  private get sharesRows(): boolean {
    const { load, facts } = this.copy;
    const shared = facts.target.states.some(({ mapping, columns }) => columns && mapping !== facts.mapping.name);
    return shared && load.scope === undefined;
  }

  /**
   * Whether the repair inserts rows that the next run reads again, which is safe only if that run can find them in the
   * target.
   */
  private get leavesRowsUnrecorded(): boolean {
    const { facts, load } = this.copy;
    return load.recognition !== undefined && incrementalOf(facts.mapping) !== undefined;
  }

  private whyRefused(): string | undefined {
    const { facts, lacking, readsWhilePlanning } = this.copy;
    const { mapping, state } = facts;
    // The repair runs under a name of its own, and so would get past the check that keeps runs from such a table.
    const foreign = foreignTableOf(mapping, facts.target);
    if (foreign) return describeForeignTables([foreign]);
    if (lacking.length > 0) return 'the target lacks columns; run the mapping first';
    if (!this.hasWork) return undefined;
    if (readsWhilePlanning)
      return 'this source is always read whole; run the mapping, after a reset of its state if it has one';
    if (incrementalOf(mapping) && (state.position?.watermark ?? null) === null) {
      return 'the mapping has no watermark, so its next run reads every row anyway';
    }
    return isSliced(mapping.source) ? 'source.limit and source.offset may take another slice at each read' : undefined;
  }
}
