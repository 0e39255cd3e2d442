import { type LoadPlan, MillraceError, rulesOf, showTableName, takesRowsAgain } from '#model';
import { ColumnChanges } from './column-changes.js';
import type { PlanFacts } from './plan-facts.js';
import { recognitionOf } from './recognition.js';
import { refuseRemovingOthersRows, reloadForColumns, startsOverOnRows, watchesTarget } from './reload.js';
import type { TargetLayout } from './target-layout.js';

export interface Reconciled {
  load: LoadPlan;
  /** Set if the load is of no use, since the whole source must be read for this reason. */
  reload?: string;
  warnings: string[];
}

/**
 * Makes a load allow for the rows that its target already has: for those that it has lost, those that were loaded with
 * other columns or masks, and those that the load could insert again. `knownReload` is why the read is of all rows.
 */
export function reconcile(load: LoadPlan, facts: PlanFacts, layout: TargetLayout, knownReload?: string): Reconciled {
  const { mapping, options, state, target } = facts;
  const changes = new ColumnChanges(facts, layout);
  const reload = knownReload ?? reloadForColumns(facts, changes);
  if (reload !== undefined && knownReload === undefined && !options.range) return { load, reload, warnings: [] };
  if (load.rules.ifAbsent !== 'keep') refuseRemovingOthersRows(facts);
  const { unmasked } = changes;
  if (facts.capabilities.writesFiles && !load.emptying) refuseUnmaskedFiles(facts, unmasked);
  const targetIsAhead = startsOverOnRows(facts) || (state.targetIsAhead === true && !options.truncateTarget);
  const recognition = recognitionOf(facts, load, changes.changedInTarget, targetIsAhead);
  const isReplay = targetIsAhead && !recognition && !takesRowsAgain(mapping) && !options.range && !target.isEmpty;
  const { generation, isSampled } = target;
  const addsRows = watchesTarget(facts);
  const unfilled = rulesOf(mapping).ifExists === 'insert' && state.position ? changes.unfilled : [];
  return {
    load: {
      ...load,
      nextState: {
        ...load.nextState,
        ...changes.nextState,
        generation,
        wasTruncated: state.position !== null && (options.truncateTarget === true || state.wasTruncated),
        // A run over a range reads too little for either, and leaves them to the next.
        ...(options.range && { reload, targetIsAhead }),
      },
      recognition,
      watch:
        generation !== undefined && (addsRows || isSampled)
          ? { generation, addsRows, hasNoSample: !isSampled }
          : undefined,
      unmasked,
    },
    warnings: [
      ...(reload === undefined
        ? []
        : [`${reload}, so ${options.range ? 'the next run reads' : 'this run reads'} the whole source`]),
      ...(isReplay
        ? ['the watermark was set by hand, and the rows after it are loaded even if the target has them']
        : []),
      ...unfilled.map(
        (name) => `this load only inserts, so the rows of earlier runs do not get the present values of "${name}"`,
      ),
    ],
  };
}

/** A file that is published is never changed. */
function refuseUnmaskedFiles({ target }: PlanFacts, [name]: string[]): void {
  if (name === undefined) return;
  throw new MillraceError(
    'source_changed',
    `column "${name}" has a new mask or secret, but the files of ${showTableName(target.table)} still hold its earlier values; ` +
      'run with --recreate-target to write them anew from the source',
  );
}
