import {
  contentOf,
  type DifferenceCounts,
  incrementalOf,
  isSliced,
  type LoadPlan,
  type LoadRules,
  type Mapping,
  MillraceError,
  type Plan,
} from '#model';
import type { Comparison } from './comparison.js';
import type { KeyGroup } from './key-group.js';

/** The number of keys is limited because they all go into one statement. */
const MOST_KEYS = 50_000;

/** A run of the mapping that is restricted to the keys that differ. */
export interface RepairRun {
  mapping: Mapping;
  amendPlan: (plan: Plan) => Plan;
}

/** Collects the keys that the mapping's own rules can mend, and makes the run that does it. */
export class Repair {
  /** The reasons for which some keys are not repaired. */
  readonly reasonsToLeave = new Set<string>();
  private readonly places: string[] = [];
  private keys = 0;

  constructor(private readonly comparison: Comparison) {}

  consider(group: KeyGroup, counts: DifferenceCounts): void {
    const reason = this.whyLeft(group, counts);
    if (reason) this.reasonsToLeave.add(reason);
    else if (++this.keys <= MOST_KEYS) this.places.push(...group.places);
  }

  /** Builds the run that makes the repair. Returns null if there is nothing that it may repair. */
  async run(): Promise<RepairRun | null> {
    const { comparison, places } = this;
    const refusal = this.whyRefused();
    if (refusal) throw new MillraceError('invalid_config', `cannot repair: ${refusal}`);
    if (places.length === 0) return null;
    const { source: filter, target: scope } = await comparison.withBothSides((rows) =>
      rows.restriction(places, comparison.merges || this.leavesRowsUnrecorded ? ['settled', 'recent'] : ['settled']),
    );
    const { mapping, projection } = comparison.facts;
    const loaded = projection.columns.filter((_, index) =>
      comparison.load.transform.some(({ column }) => column === index),
    );
    return {
      // Under another name the mapping is planned as a first run, which reads every row that the filter lets through.
      mapping: {
        ...mapping,
        name: `${mapping.name} (repair)`,
        oneOff: true,
        cdc: mapping.cdc && { ...mapping.cdc, snapshot: 'initial' },
        source: { ...mapping.source, filter },
        columns: loaded.map(({ name, sourceColumn, settings }) => settings ?? { name, sourceColumn }),
        onlyListedColumns: true,
        // These statements were written for a whole run, and may well empty the table.
        preSql: undefined,
        postSql: undefined,
        options: { ...mapping.options, failOnEmptySource: false },
      },
      amendPlan: (plan) => ({
        ...plan,
        commits: plan.commits.map((commit) => ({
          ...commit,
          loads: commit.loads.map((load) => this.amend(load, scope)),
        })),
      }),
    };
  }

  /**
   * Makes the load commit against the mapping's own state and keep its position, so that it and a run cannot both
   * commit.
   */
  private amend(load: LoadPlan, scope: string): LoadPlan {
    const { merges, facts, load: ordinary } = this.comparison;
    const { generation, isSampled } = facts.target;
    return {
      ...load,
      stateKey: ordinary.stateKey,
      expectedVersion: facts.state.version,
      nextState: {
        ...contentOf(facts.state),
        // The repaired rows get no row hashes, though the next run may read them again.
        ...(this.leavesRowsUnrecorded && { targetIsAhead: true }),
        // A table that is mended in full no longer counts as one that has lost rows.
        ...(this.reasonsToLeave.size === 0 && { generation }),
      },
      watch: isSampled && generation !== undefined ? { generation, addsRows: false } : undefined,
      oldHashes: 'keep',
      rules: { ...load.rules, ifAbsent: this.ifAbsent },
      // No row hashes are recorded, since they would belong to the repair's own floor and not to the mapping's.
      inputs: load.inputs.map((input) => ({
        ...input,
        columns: input.columns.map((column) => (column.role === 'record' ? { ...column, role: 'data' } : column)),
      })),
      scope,
      emptying: merges && !ordinary.emptying ? null : { by: 'delete', scope },
    };
  }

  private whyLeft({ willBeRead }: KeyGroup, { missing, extra, different }: DifferenceCounts): string | undefined {
    const { merges, load } = this.comparison;
    const { ifExists, ifNotExists } = load.rules;
    if (missing > 0 && ifNotExists !== 'insert') return 'missing rows, since this load inserts none';
    if (load.emptying) return undefined;
    if (extra > 0 && this.ifAbsent === 'keep') return 'extra rows, since this load removes none';
    if (merges) {
      const updates = ifExists === 'update' || ifExists === 'version';
      return different > 0 && !updates ? 'different rows, since this load updates none' : undefined;
    }
    if (willBeRead && !this.leavesRowsUnrecorded) return 'rows that the next run reads again and could then double';
    if (different > 0 && (load.rejects ?? ifNotExists === 'reject')) {
      return 'different rows, since what would replace them could be rejected';
    }
    return different > 0 && this.sharesRows
      ? "different rows, since they may be another mapping's; set target.scope"
      : undefined;
  }

  /** Whether a row in the scope may be another mapping's. */
  private get sharesRows(): boolean {
    const { load, facts } = this.comparison;
    const shared = facts.target.states.some(({ mapping, columns }) => columns && mapping !== facts.mapping.name);
    return shared && load.scope === undefined;
  }

  /** What the repair does with an extra row. Under a change feed, that is a row whose delete the feed missed. */
  private get ifAbsent(): LoadRules['ifAbsent'] {
    const { ifAbsent, ifDeleted } = this.comparison.load.rules;
    if (ifDeleted === undefined || ifDeleted === 'close') return ifDeleted ?? ifAbsent;
    return this.sharesRows ? 'keep' : ifDeleted;
  }

  /**
   * Whether the repair inserts rows that the next run reads again, which is safe only if that run can find them in the
   * target.
   */
  private get leavesRowsUnrecorded(): boolean {
    const { facts, load } = this.comparison;
    return load.recognition !== undefined && incrementalOf(facts.mapping) !== undefined;
  }

  private whyRefused(): string | undefined {
    const { facts, pairs, lacking } = this.comparison;
    const { mapping, state } = facts;
    if (lacking.length > 0) return 'the target lacks columns; run the mapping first';
    if (this.keys === 0) return undefined;
    if (incrementalOf(mapping) && (state.position?.watermark ?? null) === null) {
      return 'the mapping has no watermark, so its next run reads every row anyway';
    }
    if (isSliced(mapping.source)) {
      return 'source.limit and source.offset would take another slice of the rows that differ';
    }
    if (pairs.some(({ masked }) => masked)) return 'the key is masked, and naming its rows in SQL would give it away';
    if (this.keys <= MOST_KEYS) return undefined;
    return `${this.keys} keys differ, and one repair takes ${MOST_KEYS}; load the table again`;
  }
}
