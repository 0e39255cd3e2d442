import { comparesKeys, type LoadPlan, MillraceError, rulesOf, showTableName, toleratesRepeatedRows } from '#model';
import { ColumnChanges } from './column-changes.js';
import type { PlanFacts } from './plan-facts.js';
import { recognitionOf } from './recognition.js';
import { refuseRemovingOthersRows, refuseReplay, reloadForSource, startsOverOnRows, watchesTarget } from './reload.js';
import { replacedColumns } from './table-changes.js';
import type { TargetLayout } from './target-layout.js';

export interface Reconciled {
  load: LoadPlan;
  /** Set if the load must be planned again to read the whole source, to the reason for that. */
  reload?: string;
  warnings: string[];
}

/**
 * Adjusts a load to what its target holds: rows may have been lost, have been loaded with other columns or masks, or be
 * about to be inserted again. `knownReload` is the reason if the read is already one of all rows.
 */
export function reconcile(load: LoadPlan, facts: PlanFacts, layout: TargetLayout, knownReload?: string): Reconciled {
  const { mapping, options, source, state, target } = facts;
  const changes = new ColumnChanges(facts, layout);
  const reload = knownReload ?? reloadForSource(facts, changes);
  if (reload !== undefined && knownReload === undefined && !options.range) return { load, reload, warnings: [] };
  if (load.rules.ifAbsent !== 'keep' || comparesKeys(mapping)) refuseRemovingOthersRows(facts);
  const { unmasked } = changes;
  if (facts.capabilities.writesFiles && !load.emptying) refuseUnmaskedFiles(facts, unmasked);
  const targetIsAhead = startsOverOnRows(facts) || (state.targetIsAhead === true && !options.truncateTarget);
  const recognition = recognitionOf(facts, load, changes.changedInTarget, targetIsAhead);
  const isReplay =
    targetIsAhead && !recognition && !toleratesRepeatedRows(mapping) && !options.range && !target.isEmpty;
  if (isReplay) refuseReplay(facts);
  const { generation, isSampled } = target;
  const addsRows = watchesTarget(facts);
  const replaced = replacedColumns(state.tableVersion, source.tableVersion).flatMap(
    (name) => facts.projection.columns.find(({ sourceColumn }) => sourceColumn === name)?.name ?? [],
  );
  const unfilled = rulesOf(mapping).ifExists === 'insert' && state.position ? [...changes.unfilled, ...replaced] : [];
  return {
    load: {
      ...load,
      ...removalOfEmptyGroups(facts, load),
      nextState: {
        ...load.nextState,
        ...changes.nextState,
        tableVersion: source.tableVersion,
        checksums: facts.entryChanges?.checksums,
        generation,
        wasTruncated: state.position !== null && (options.truncateTarget === true || state.wasTruncated),
        // A run over a range reads too little to reload or to catch up with the target, so it leaves both to the next
        // run.
        ...(options.range && { reload, targetIsAhead, rewoundFrom: state.rewoundFrom }),
      },
      recognition,
      watch:
        generation !== undefined && (addsRows || isSampled)
          ? { generation, addsRows, hasNoSample: !isSampled }
          : undefined,
      unmasked,
    },
    warnings: [
      ...(reload !== undefined && options.range ? [`${reload}, so the next run reads the whole source`] : []),
      ...(isReplay
        ? ['the watermark was set by hand, and the rows after it are loaded even if the target has them']
        : []),
      ...unfilled.map(
        (name) => `this load only inserts, so the rows of earlier runs do not get the present values of "${name}"`,
      ),
    ],
  };
}

/** Makes a read of all groups remove those groups of the target that have lost their last row. */
function removalOfEmptyGroups(
  { entryChanges, read, target, capabilities }: PlanFacts,
  { rules }: LoadPlan,
): Partial<Pick<LoadPlan, 'rules' | 'refusesAbsent'>> {
  const { absent = 'keep' } = entryChanges?.allGroups ?? {};
  if (absent === 'keep' || read.incomplete || !capabilities.sql) return {};
  const refusal =
    `${showTableName(target.table)} has groups of which the source has no rows, and they may be the totals of purged rows or of another mapping; ` +
    'set options.emptyGroups to "keep" to leave them, or to "delete" to remove them, and target.scope if other mappings load the table';
  return {
    rules: { ...rules, ifAbsent: rules.ifExists === 'version' ? 'close' : 'delete' },
    refusesAbsent: absent === 'refuse' ? refusal : undefined,
  };
}

/** Refuses a new mask on a file target, since published files are never changed and would keep the old values. */
function refuseUnmaskedFiles({ target }: PlanFacts, [name]: string[]): void {
  if (name === undefined) return;
  throw new MillraceError(
    'source_changed',
    `column "${name}" has a new mask or secret, but the files of ${showTableName(target.table)} still hold its earlier values; ` +
      'run with --recreate-target to write them anew from the source',
  );
}
