import {
  connectionNamesOf,
  destinationsOf,
  isTransformed,
  itemAt,
  type Mapping,
  MillraceError,
  type Plan,
  showTableName,
  type SourceDescription,
  type TargetInspection,
} from '#model';
import type { Connections } from '../connections.js';
import { membersOf, type RunSpec } from '../run-spec.js';
import { readsPendingTable, refusePendingElsewhere } from '../transform/own-tables.js';
import { planTransformed } from '../transform/plan-transformed.js';
import { planLoad } from './build-plan.js';
import { type Destination, destinationOf, stateToStartFrom } from './destination.js';
import { withFeed } from './feed-owner.js';
import { withOrigin, withOriginType } from './origin-column.js';
import { PlanDraft, type Planned } from './plan-draft.js';
import { project } from './projection.js';
import type { Purpose } from './purpose.js';
import { requestFor } from './read-request.js';
import { recognizingColumns } from './recognition.js';
import { fingerprintOf } from './source-record.js';
import { selectionFor } from './source-use.js';

export interface PlanSettings {
  planId?: string;
  /** Whether other runs are read at the same instant. */
  sharesInstant?: boolean;
  /** By the index of a destination: why it needs the whole source. */
  reloads?: Map<number, string>;
}

/** Plans every destination that the run has not committed to. The instant at which it reads is fixed later. */
export async function planRun(
  spec: Omit<RunSpec, 'connections'>,
  inspections: TargetInspection[],
  connections: Connections,
  purpose: Purpose = 'run',
  settings: PlanSettings = {},
): Promise<Planned> {
  const { id, options = {}, together } = spec;
  const { planId, reloads = new Map<number, string>() } = settings;
  const sharesInstant = (connection: string): boolean =>
    settings.sharesInstant === true ||
    membersOf(spec).filter(({ mapping }) => connectionNamesOf(mapping).includes(connection)).length > 1;
  const draft = new PlanDraft(connections, {
    runId: id,
    planId,
    purpose,
    atomic: together !== undefined,
    sharesInstant,
  });
  let next = 0;
  for (const { id: runId, mapping: member } of membersOf(spec)) {
    try {
      const all = destinationsOf(withFeed(member, inspections.slice(next))).map((mapping, at) => {
        const [index, field] = [next++, member.targets ? `targets[${at}]` : 'target'];
        return destinationOf(
          { index, runId, field, mapping, options, inspection: itemAt(inspections, index), reload: reloads.get(index) },
          connections,
          purpose,
        );
      });
      if (isTransformed(member) || (await readsPendingTable(member.source, draft))) await planTransformed(all, draft);
      else if (!itemAt(all, 0).inspection.committed) await planCopy(itemAt(all, 0), draft);
    } catch (error) {
      await draft.release();
      throw together ? MillraceError.from(error).of(member.name) : error;
    }
  }
  await draft.release();
  if (draft.reloads.size > 0) {
    return planRun(spec, inspections, connections, purpose, {
      ...settings,
      reloads: new Map([...reloads, ...draft.reloads]),
    });
  }
  const planned = draft.finish();
  await checkTemplates(planned.plan, connections);
  return planned;
}

/** Filling them in is all that can be done before their work table is there. */
async function checkTemplates(plan: Plan, connections: Connections): Promise<void> {
  for (const commit of plan.commits.filter(({ loads }) => loads.some(({ templates }) => templates))) {
    await connections.withTarget(commit.connection, (target) => Promise.resolve(target.explain(plan, commit)), 'read');
  }
}

async function planCopy(given: Destination, draft: PlanDraft): Promise<void> {
  const { target, stored, options } = given;
  // A comparison wants what has been loaded too.
  const from = draft.purpose === 'verify' ? { ...stored, position: null } : stored;
  const selection = selectionFor(given.mapping, target.columns, from, options);
  // A comparison would call a hidden row extra, and a repair would remove it.
  if (draft.purpose === 'verify') selection.needsEveryRow = !given.mapping.source.visibleRowsOnly;
  const { destination, ...found } = await draft.connections.withSource(selection.connection, async (session) => {
    const source = await session.describe(selection);
    const destination = withOrigin(given, source, session);
    const { mapping } = destination;
    refuseOwnSource(mapping, source, target);
    refusePendingElsewhere(selection, source, draft);
    const fingerprint = fingerprintOf(mapping, source);
    const state = stateToStartFrom(destination, source);
    const projection = project(mapping, source, target, state.columns);
    const recognizedBy = recognizingColumns(destination, source, projection, state, state.fingerprint === fingerprint);
    const read = await draft.prepare(session, {
      ...requestFor(mapping, [destination], true, draft.purpose),
      ...(recognizedBy && { targetRecognizesRows: true }),
      selection,
      // Without the settings, which hold the secrets of masks.
      columns: projection.columns.map(({ name, sourceColumn, expression, mask }) => ({
        name,
        sourceColumn,
        expression,
        mask,
      })),
      key: projection.key.flatMap(({ sourceColumn }) => sourceColumn ?? []),
    });
    return { destination, source, fingerprint, state, projection, recognizedBy, read: withOriginType(read, mapping) };
  });
  const index = draft.addRead(selection, found.read, destination);
  planLoad({ ...draft.factsOf(destination), ...found, selection }, destination, index, draft);
}

export function refuseOwnSource(mapping: Mapping, source: SourceDescription, target: TargetInspection): void {
  if (source.location === undefined || source.location !== target.location) return;
  throw new MillraceError(
    'invalid_config',
    `table ${showTableName(target.table)} is also the target of "${mapping.name}"; set another target.table`,
  );
}
