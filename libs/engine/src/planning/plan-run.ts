import {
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
import type { Connections, Held } from '../connections.js';
import { membersOf, type RunSpec } from '../run-spec.js';
import { readsPendingTable, refusePendingElsewhere } from '../transform/own-tables.js';
import { planTransformed } from '../transform/plan-transformed.js';
import { planLoad } from './build-plan.js';
import { type Destination, destinationOf, stateToStartFrom } from './destination.js';
import { withFeed } from './feed-owner.js';
import { PlanDraft, type Planned, prepare } from './plan-draft.js';
import { project } from './projection.js';
import type { Purpose } from './purpose.js';
import { requestFor } from './read-request.js';
import { recognizingColumns } from './recognition.js';
import { fingerprintOf } from './source-record.js';
import { selectionFor } from './source-use.js';

/** Plans every destination that the run has not committed to. The sources' snapshots last until the result is released. */
export async function planRun(
  spec: Omit<RunSpec, 'connections'>,
  inspections: TargetInspection[],
  connections: Connections,
  purpose: Purpose = 'run',
  reloads = new Map<number, string>(),
): Promise<Held<Planned>> {
  const { id, options = {}, together } = spec;
  const draft = new PlanDraft(id, connections, purpose, together !== undefined);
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
  if (draft.reloads.size > 0) {
    await draft.release();
    return planRun(spec, inspections, connections, purpose, new Map([...reloads, ...draft.reloads]));
  }
  const planned = draft.finish();
  await checkTemplates(planned.plan, connections).catch(async (error: unknown) => {
    await draft.release();
    throw error;
  });
  return { value: planned, release: () => draft.release() };
}

/** Filling them in is all that can be done before their work table is there. */
async function checkTemplates(plan: Plan, connections: Connections): Promise<void> {
  for (const commit of plan.commits.filter(({ loads }) => loads.some(({ templates }) => templates))) {
    await connections.withTarget(commit.connection, (target) => Promise.resolve(target.explain(plan, commit)), 'read');
  }
}

async function planCopy(destination: Destination, draft: PlanDraft): Promise<void> {
  const { mapping, target, stored, options } = destination;
  // A comparison wants what has been loaded too.
  const from = draft.purpose === 'verify' ? { ...stored, position: null } : stored;
  const selection = selectionFor(mapping, target.columns, from, options);
  // A comparison would call a hidden row extra, and a repair would remove it.
  if (draft.purpose === 'verify') selection.needsEveryRow = !mapping.source.visibleRowsOnly;
  const found = await draft.hold(selection.connection, mapping.extractors ?? 1, async (session, mayHold) => {
    const source = await session.describe(selection);
    refuseOwnSource(mapping, source, target);
    refusePendingElsewhere(selection, source, draft);
    const fingerprint = fingerprintOf(mapping, source);
    const state = stateToStartFrom(destination, source);
    const projection = project(mapping, source, target, state.columns);
    const recognizedBy = recognizingColumns(destination, source, projection, state, state.fingerprint === fingerprint);
    const read = await prepare(session, {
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
      mayHold,
    });
    return { source, fingerprint, state, projection, recognizedBy, read };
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
