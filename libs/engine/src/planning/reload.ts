import {
  changeFeedOf,
  comparesKeys,
  keepsPosition,
  type Mapping,
  MillraceError,
  type Reload,
  rulesOf,
  showTableName,
  toleratesRepeatedRows,
} from '#model';
import { stateCommand } from '../state-command.js';
import type { ColumnChanges } from './column-changes.js';
import type { Destination } from './destination.js';
import { reloadForCopy } from './feed-owner.js';
import type { PlanFacts } from './plan-facts.js';
import { describeTableChange } from './table-changes.js';

type Situation = Pick<Destination, 'mapping' | 'options' | 'target'>;

/** Whether the mapping expects the target to keep the rows that it has loaded. */
export function watchesTarget({ mapping }: Pick<Situation, 'mapping'>): boolean {
  const { beforeLoad = 'keep', detectLostRows = true } = mapping.options ?? {};
  return keepsPosition(mapping) && detectLostRows && beforeLoad === 'keep' && !mapping.oneOff;
}

/**
 * Says why the target or its state requires comparing or reading the whole source, if it does. Fails if the target has lost rows and
 * the load is not idempotent.
 */
export function reloadForTarget(situation: Situation & Pick<Destination, 'stored' | 'inspection'>): Reload | undefined {
  const { mapping, options, target, stored, inspection } = situation;
  const copied = reloadForCopy(mapping, inspection, stored);
  if (copied) return { reason: copied, isLost: true };
  if (!stored.position || options.truncateTarget) return undefined;
  const hasLostRows = watchesTarget(situation) && stored.columns && (stored.generation ?? 0) < (target.generation ?? 0);
  if (!hasLostRows) return stored.reload === undefined ? undefined : { reason: stored.reload };
  const problem = `table ${showTableName(target.table)} lacks changes that earlier runs made, as after a restore`;
  if (toleratesRepeatedRows(mapping)) return { reason: problem, isLost: true };
  const advice =
    rulesOf(mapping).ifExists === 'insert'
      ? 'after "millrace state reset", a run inserts the source\'s rows that the table lacks'
      : 'if the source still has every row that you need, a run with --recreate-target makes it anew';
  throw new MillraceError(
    'source_changed',
    `${problem}; ${advice}. If its rows are taken away on purpose, set options.detectLostRows to false`,
  );
}

/** Fails if the position is lost and the mapping is set to stop then. */
export function refuseLostPosition({ cdc, name }: Mapping, reload: Reload | undefined): void {
  if (!reload?.isLost || cdc?.onLostPosition !== 'stop') return;
  throw new MillraceError(
    'source_changed',
    `${reload.reason}; without cdc.onLostPosition: stop, a run takes a new position and loads what differs, ` +
      `and after ${stateCommand('reset', name)} it reads the whole table`,
  );
}

/** Whether the mapping keeps a position, and would bring its rows up to date by reading them again. */
export function mergesChanges(mapping: Mapping): boolean {
  return (
    keepsPosition(mapping) &&
    ['update', 'version'].includes(rulesOf(mapping).ifExists) &&
    toleratesRepeatedRows(mapping)
  );
}

/** Says why a change in the source or its columns requires reading the whole source, if it does. */
export function reloadForSource(facts: PlanFacts, { unfilled }: ColumnChanges): string | undefined {
  const { mapping, state, source, options, entryChanges } = facts;
  if (!state.position || !mergesChanges(mapping) || options.truncateTarget) return undefined;
  if (unfilled.length > 0) return `the loaded rows lack the present values of "${unfilled.join('", "')}"`;
  const watchesTable = mapping.options?.detectSourceChanges !== false;
  return (
    (watchesTable ? describeTableChange(state.tableVersion, source.tableVersion) : undefined) ?? entryChanges?.reload
  );
}

/** Fails if the watermark was set back, and the target cannot tell which of the rows after it are there already. */
export function refuseReplay({ mapping, state, target }: PlanFacts): void {
  const watermark = state.rewoundFrom?.watermark;
  if (!watermark) return;
  throw new MillraceError(
    'source_changed',
    `the watermark of mapping "${mapping.name}" was set back from ${watermark}, and it cannot tell which rows ${showTableName(target.table)} has, so it would load them twice; ` +
      `go on where it was with ${stateCommand('set', mapping.name, watermark)}, or, if you have removed the later rows from the target, ` +
      `say so with ${stateCommand('reset', mapping.name)} and then set the earlier watermark again`,
  );
}

/**
 * Whether a load that only inserts, and has no watermark, must look for each row in the target so as not to repeat it.
 * Fails if that is needed but not possible.
 */
export function startsOverOnRows(facts: PlanFacts): boolean {
  const { mapping, options, state, target, recognizedBy } = facts;
  const isEmptied = options.truncateTarget === true || (mapping.options?.beforeLoad ?? 'keep') !== 'keep';
  const hasRows = target.columns !== null && !target.isEmpty && !isEmptied;
  if (!keepsPosition(mapping) || toleratesRepeatedRows(mapping) || state.position || !hasRows) return false;
  // This holds even for a first run, since the state may have been lost or the table been filled by other means.
  if (recognizedBy) return true;
  if (state.columns === null) return false;
  // Emptying a shared table is not advised, since no run of this mapping would bring back the other rows.
  const isShared =
    mapping.target.scope !== undefined ||
    target.states.some((other) => other.mapping !== mapping.name && other.columns);
  const replace = isShared
    ? ''
    : ', or, if the source still has every row that you need, load the table anew with --truncate-target';
  throw new MillraceError(
    'source_changed',
    `mapping "${mapping.name}" has no watermark, and cannot tell which rows ${showTableName(target.table)} has from it, so it would load them twice; ` +
      `give the cursor of the last row that it has loaded from this source to "millrace state set"${replace}`,
  );
}

/** Refuses a comparison, or a full read of a change feed, into a shared table, since it would remove the other mappings' rows. */
export function refuseRemovingOthersRows({ mapping, target, fingerprint, options }: PlanFacts): void {
  if (!(changeFeedOf(mapping) ?? comparesKeys(mapping)) || mapping.target.scope !== undefined || mapping.oneOff) return;
  if (target.isEmpty || options.truncateTarget) return;
  const other = target.states.find(
    (state) => state.mapping !== mapping.name && state.position && state.fingerprint !== fingerprint,
  );
  if (!other) return;
  throw new MillraceError(
    'invalid_config',
    `mapping "${other.mapping}" also loads ${showTableName(target.table)}, and a read of the whole source would count its rows as deleted; ` +
      `give "${mapping.name}" a target.scope, or reset the state of "${other.mapping}" if that is no longer in use`,
  );
}
