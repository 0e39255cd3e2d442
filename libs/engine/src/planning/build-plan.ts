import {
  addedColumn,
  carriesStructure,
  type Column,
  comparesKeys,
  type Emptying,
  findByName,
  itemAt,
  keepsPosition,
  type LoadedColumn,
  type LoadInput,
  type LoadKey,
  type LoadPlan,
  loadTypeOf,
  type Mapping,
  matchesKeys,
  MillraceError,
  onlyAdds,
  onlyRemoves,
  rejectsTableOf,
  requireByName,
  rulesOf,
  showTableName,
  STATE_FORMAT,
  type TableChange,
  type TableIndex,
} from '#model';
import { rowsOf } from '../structure/describe-copy.js';
import type { Destination } from './destination.js';
import { refuseHiddenTargetRows } from './hidden-rows.js';
import { withComparison } from './key-choice.js';
import { whenIdle } from './idle-load.js';
import { refuseOrigin } from './origin-column.js';
import type { PlanDraft } from './plan-draft.js';
import type { PlanFacts } from './plan-facts.js';
import { planWarnings } from './plan-warnings.js';
import { loadsRows } from './purpose.js';
import { reconcile } from './reconcile.js';
import { replacedSpan } from './replaced-span.js';
import { checkName, TargetLayout } from './target-layout.js';

/** Adds the load of one destination, whose rows come from the read with this index. */
export function planLoad(facts: PlanFacts, destination: Destination, read: number, draft: PlanDraft): void {
  const { index, runId } = destination;
  const { mapping, target, capabilities } = facts;
  const { loadSessions, batchSize } = mapping.options ?? {};
  try {
    if (!target.columns && onlyRemoves(rulesOf(mapping))) {
      throw new MillraceError(
        'not_found',
        `table ${showTableName(target.table)} does not exist, so there is nothing to delete from`,
      );
    }
    if (mapping.target.originColumn !== undefined && !mapping.origin) {
      refuseOrigin('needs a plain copy of a table, and not one that an earlier mapping of the workflow loads');
    }
    const layout = new TargetLayout(facts);
    const built = { destination: index, ...buildLoad(facts, layout, { read, workTable: draft.workTable() }, runId) };
    const reconciled = loadsRows(draft.purpose)
      ? reconcile(built, facts, layout, destination.reload?.reason)
      : { load: built, reload: undefined, warnings: [] };
    const { reload } = reconciled;
    if (draft.purpose === 'run' && !mapping.oneOff) reconciled.load.whenIdle = whenIdle(reconciled.load, facts);
    if (reload !== undefined) draft.reloads.set(index, { reason: reload });
    // PostgreSQL needs a second session for it, which a limited connection may not have.
    reconciled.load.tableTakesChunks =
      target.takesChunks && !(target.columns && draft.connections.isLimited(mapping.target.connection));
    refuseHiddenTargetRows(facts, built.emptying !== null);
    draft.deliver(read, facts.read, itemAt(built.inputs, 0), capabilities);
    const compared = withComparison(reconciled.load, facts, destination, draft);
    const [load, warnings] = [compared.load, [...compared.warnings, ...reconciled.warnings]];
    const ingestsEarly = capabilities.ingestsEarly && loadSessions === undefined && !batchSize;
    const commit = { connection: mapping.target.connection, loads: [load], sessions: loadSessions, ingestsEarly };
    draft.addCommit(commit, facts, { id: runId, warnings: [...warnings, ...planWarnings(facts, layout)] });
  } catch (error) {
    throw MillraceError.from(error).at(`loading into connection "${mapping.target.connection}"`);
  }
}

function buildLoad(
  facts: PlanFacts,
  layout: TargetLayout,
  input: Pick<LoadInput, 'read' | 'workTable'>,
  runId: string,
): LoadPlan {
  const { mapping, source, read, fingerprint, state, target } = facts;
  const { load, apply, reject } = mapping.templates ?? {};
  const { workColumns, valueChecks } = layout;
  const key = loadKey(facts, layout);
  const cursor = read.columns.findIndex(({ role }) => role === 'cursor');
  const checks = mapping.rejects?.checks?.map((one) => ({ ...one, condition: onTarget(one.condition, facts, layout) }));
  const rejects = mapping.rejects && { ...mapping.rejects, checks, table: rejectsTableOf(mapping, target.table) };
  const partial =
    read.incomplete === true || comparesKeys(mapping) || read.columns.some(({ role }) => role === 'change');
  const rules = rulesOf(mapping);
  const emptied = emptying(facts, layout);
  const readsPart =
    read.incomplete === true || (keepsPosition(mapping) && state.position !== null && !facts.options.range);
  const tableId = mapping.options?.ownTablesOnly && target.columns ? target.tableId : undefined;
  const isOthersTable = state.onlyAdded ?? state.columns === null;
  if (rejects) checkName(rejects.table.name, facts);
  return {
    stateKey: { table: target.table, mapping: mapping.name },
    expectedVersion: state.version,
    recordsTableId: mapping.options?.ownTablesOnly && !tableId,
    nextState: {
      format: STATE_FORMAT,
      fingerprint,
      source: state.source,
      feed: state.feed,
      createdBy: target.columns || facts.capabilities.writesFiles ? state.createdBy : runId,
      originValue: mapping.origin?.value,
      columns: layout.remembered,
      formerColumns: layout.former,
      position: read.position,
      memory: source.memory,
      round: facts.round,
      tableId,
      onlyAdded: target.columns && isOthersTable && onlyAdds(loadTypeOf(mapping)) ? true : undefined,
    },
    inputs: [
      {
        ...input,
        columns: workColumns,
        cursorIsNumberAsText:
          read.columns[cursor]?.type.kind === 'decimal' && workColumns[cursor]?.type.kind === 'text',
        valueChecks,
        setsAside:
          rejects !== undefined && (valueChecks.length > 0 || read.columns.some(({ role }) => role === 'unreadable')),
      },
    ],
    templates: (load ?? apply ?? reject) && { load, apply, reject },
    transform: layout.transform.map((loaded) => withExpression(loaded, facts, layout)),
    // A full read of a change feed has no deletes, so the keys that it lacks are treated as deleted.
    rules: { ...rules, ifAbsent: partial ? 'keep' : (rules.ifDeleted ?? rules.ifAbsent) },
    key,
    managedColumns: layout.managed,
    tableChange: tableChange(facts, layout, key),
    keepsDefinition: mapping.options?.disableTargetDdl,
    emptying: emptied && { ...emptied, readsPart },
    scope: mapping.target.scope && onTarget(mapping.target.scope, facts, layout),
    ownRowsOnly: target.isInherited && mapping.target.ownRowsOnly,
    scd: history(facts, layout),
    rejects: rejects ?? null,
    preSql: [mapping.preSql ?? []].flat(),
    postSql: [mapping.postSql ?? []].flat(),
    oldHashes: read.oldHashes,
    recognition: recognition(facts, layout),
    failIfEmpty: !keepsPosition(mapping) && mapping.options?.failOnEmptySource === true,
    wildcard: mapping.wildcard,
    origin: mapping.origin?.value,
    batchSize: mapping.options?.batchSize,
    replaces: loadTypeOf(mapping).replaces,
    file: mapping.target.file,
  };
}

/** A run over a range replaces the target's rows in that range, so it must not skip them as already delivered. */
function recognition({ recognizedBy, projection, options }: PlanFacts, layout: TargetLayout): LoadPlan['recognition'] {
  if (!recognizedBy || options.range) return undefined;
  const columns = recognizedBy.flatMap((wanted) =>
    layout.transform.filter(
      ({ column, target }) => projection.columns[column] === wanted && !layout.added.includes(target),
    ),
  );
  return { columns: columns.map(({ target }) => target.name), rows: 'unrecorded' };
}

function withExpression(
  loaded: LoadedColumn,
  { projection, target }: PlanFacts,
  { added, widened }: TargetLayout,
): LoadedColumn {
  const { name, atTarget } = itemAt(projection.columns, loaded.column);
  const columns = [...widened, ...added, ...(target.columns ?? []).filter((old) => !findByName(old.name, widened))];
  const expression = atTarget?.map((part) =>
    typeof part === 'object' && 'present' in part
      ? { ...part, present: requireByName(`column "${name}": the target's column`, part.present, columns) }
      : part,
  );
  return { ...loaded, expression };
}

function loadKey(
  { mapping, source, projection, read, target, capabilities }: PlanFacts,
  layout: TargetLayout,
): LoadKey {
  const loaded = projection.key.flatMap((wanted) =>
    layout.transform.filter(({ column }) => projection.columns[column] === wanted),
  );
  if (
    matchesKeys(rulesOf(mapping)) &&
    (loaded.length < projection.key.length || loaded.some(({ insert }) => !insert))
  ) {
    throw new MillraceError(
      'invalid_config',
      'a column that the target computes, or that has insert: false, cannot be part of the key',
    );
  }
  const coversPrimaryKey =
    source.primaryKey.length > 0 &&
    source.primaryKey.every((name) =>
      projection.key.some(({ sourceColumn, mask = 'hmac' }) => sourceColumn === name && mask === 'hmac'),
    );
  // A conversion can make two keys equal, as when '01' and '1' are loaded into an integer.
  const converted = loaded.some(({ column }) =>
    // Different numbers stay different in a decimal that was sized for them.
    layout.valueChecks.some(
      (check) => check.column === column && check.always && !(check.isSized && check.from.kind === 'decimal'),
    ),
  );
  // A collation or a padded type in the user's own table can also make two keys equal, such as 'ab' and 'AB'.
  const comparesLoosely = ({ name, type, native, collation }: Column): boolean =>
    type.kind === 'text' &&
    (collation !== undefined || native.name !== capabilities.storedAs(addedColumn(name, type)).native.name);
  const joined = target.columns !== null && loaded.some((column) => comparesLoosely(column.target));
  // Dates that are read as NULL can also make two keys equal.
  const blanked =
    matchesKeys(rulesOf(mapping)) &&
    source.columns.some(({ name, nullable }) => nullable && source.primaryKey.includes(name));
  return {
    columns: loaded.map(({ target }) => target.name),
    unique: coversPrimaryKey && !source.keysMayRepeat && !converted && !joined && !blanked && read.consistent,
  };
}

function tableChange(facts: PlanFacts, layout: TargetLayout, key: LoadKey): TableChange {
  if (facts.target.columns) return { kind: 'alter', add: layout.added, widen: layout.widened };
  return {
    kind: 'create',
    columns: layout.added,
    index: indexOf(facts, layout, key),
    dropFirst: facts.options.recreateTarget === true,
  };
}

function indexOf(facts: PlanFacts, layout: TargetLayout, { columns, unique }: LoadKey): TableIndex | null {
  const { mapping, projection, capabilities } = facts;
  const rules = rulesOf(mapping);
  const mirrorsKey = replacesRows(mapping) && unique && mapping.target.scope === mapping.origin?.ownRows;
  // Whole rows may be too long for an index.
  const wholeRows = mapping.load === 'match' && columns.length === projection.columns.length && !unique;
  if (wholeRows || !(matchesKeys(rules) || mirrorsKey)) return null;
  const nullable = layout.transform.some(
    ({ column, target }) => columns.includes(target.name) && itemAt(layout.workColumns, column).nullable,
  );
  const repeats = rules.ifExists === 'version' || (rules.ifExists === 'insert' && !mirrorsKey);
  const kind = nullable || repeats ? 'index' : 'primary key';
  return getsKeyOfSource(facts) && !(kind === 'primary key' && capabilities.clustersByKey) ? null : { kind, columns };
}

/** Whether the load's key is the source's primary key, which `target.structure: full` builds under its own name. */
function getsKeyOfSource({ mapping, projection: { key }, source }: PlanFacts): boolean {
  const isShared = (mapping.target.originColumn ?? mapping.target.scope) !== undefined;
  return (
    carriesStructure(mapping) &&
    !isShared &&
    rowsOf(mapping) !== 'repeated' &&
    key.length === source.primaryKey.length &&
    key.every(
      ({ sourceColumn = '', mask, settings }) =>
        source.primaryKey.includes(sourceColumn) && !mask && settings?.update !== false,
    )
  );
}

/** Returns a user's condition on the target's rows in a form that the target can evaluate. */
function onTarget(condition: string, { capabilities, target }: PlanFacts, { added }: TargetLayout): string {
  return capabilities.comparing?.(condition, [...(target.columns ?? []), ...added]) ?? condition;
}

function emptying(facts: PlanFacts, layout: TargetLayout): Emptying | null {
  const { mapping, options, read } = facts;
  const { refreshBy = 'truncate', beforeLoad = 'keep', disableTargetDdl } = mapping.options ?? {};
  const written = options.truncateTarget ? mapping.origin?.ownRows : mapping.target.scope;
  const scope = written && onTarget(written, facts, layout);
  if (options.truncateTarget || beforeLoad !== 'keep' || replacesRows(mapping)) {
    const truncates =
      (beforeLoad === 'keep' ? refreshBy : beforeLoad) === 'truncate' && !disableTargetDdl && scope === undefined;
    // TRUNCATE would remove the hidden rows too.
    return truncates && !facts.target.hidesRows ? { by: 'truncate' } : { by: 'delete', scope };
  }
  if (!read.span || (matchesKeys(rulesOf(mapping)) && !read.replacesSpan)) return null;
  return { by: 'delete', scope, span: replacedSpan(facts, layout, read.span) };
}

/** Whether the load empties the target first. It does not if an apply template replaces the load type's statements. */
function replacesRows(mapping: Mapping): boolean {
  return loadTypeOf(mapping).replaces === true && !mapping.templates?.apply;
}

function history({ mapping, projection, read }: PlanFacts, layout: TargetLayout): LoadPlan['scd'] {
  if (rulesOf(mapping).ifExists !== 'version') return undefined;
  const { effectiveColumn, overwriteScope } = mapping.scd ?? {};
  const effective =
    effectiveColumn === undefined ? undefined : requireByName('scd column', effectiveColumn, projection.columns);
  const loaded = layout.transform.find(({ column, insert }) => insert && projection.columns[column] === effective);
  if (effective && !loaded)
    throw new MillraceError('invalid_config', `scd.effectiveColumn "${effective.name}" must be loaded`);
  const isCursor = effective?.sourceColumn !== undefined && effective.sourceColumn === mapping.incremental?.column;
  return {
    effectiveColumn: loaded?.target.name,
    overwriteAllVersions: overwriteScope !== 'current',
    settledBefore: isCursor ? safelyBefore(read.floor) : undefined,
  };
}

/** Returns a midnight that lies before this moment, whatever time zones the source and the target use. */
function safelyBefore(moment = ''): string | undefined {
  const [day] = /^[12]\d{3}-\d\d-\d\d/.exec(moment) ?? [];
  return day && `${new Date(Date.parse(day) - 2 * 86_400_000).toISOString().slice(0, 10)} 00:00:00`;
}
