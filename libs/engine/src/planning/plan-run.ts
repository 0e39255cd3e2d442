import { randomBytes } from 'node:crypto';
import {
  changeFeedOf,
  EMPTY_STATE,
  feedUseOf,
  incrementalOf,
  isIdempotent,
  keepsPosition,
  loadTypeOf,
  type Mapping,
  MillraceError,
  type Plan,
  rulesOf,
  showTableName,
  type SourceDescription,
  type TargetInspection,
} from '#model';
import { checkRunOptions } from '../check-mapping.js';
import type { Connections, Held } from '../connections.js';
import type { RunSpec } from '../run-spec.js';
import { markSecretId } from '../values/mask-rows.js';
import { buildPlan } from './build-plan.js';
import type { PlanFacts } from './plan-facts.js';
import { project } from './projection.js';
import { selectionFor } from './source-use.js';
import { currentState, fingerprintOf, startingState } from './starting-state.js';

export interface Planned {
  plan: Plan;
  facts: PlanFacts;
}

/** Gathers the facts, and makes a plan of them. The source's snapshot lasts until the result is released. */
export async function planRun(
  { id: runId, mapping: written, options = {} }: Omit<RunSpec, 'connections'>,
  inspection: TargetInspection,
  connections: Connections,
  purpose: 'run' | 'preview' | 'verify' = 'run',
): Promise<Held<Planned>> {
  const mapping = connections.withNameCase(written);
  const [problem] = checkRunOptions(mapping, options);
  if (problem) throw new MillraceError('invalid_config', `${problem.path.join()} ${problem.message}`);
  const capabilities = connections.capabilities(mapping.target.connection);
  if (capabilities.fixedTables && options.recreateTarget) {
    throw new MillraceError('invalid_config', `connection "${mapping.target.connection}" cannot make a table anew`);
  }
  const madeAnew = options.recreateTarget === true || (capabilities.writesFiles && loadTypeOf(mapping).replaces);
  const target = madeAnew ? { ...inspection, columns: null, isEmpty: true } : inspection;
  const stored = { ...currentState(mapping, inspection), ...(options.recreateTarget && EMPTY_STATE) };
  // A comparison wants what has been loaded too.
  const from = purpose === 'verify' ? { ...stored, position: null } : stored;
  const selection = selectionFor(mapping, target.columns, from, options);
  const held = await connections.holdSource(mapping.source.connection, async (session, mayHold) => {
    const source = await session.describe(selection);
    refuseOwnSource(mapping, source, target);
    const fingerprint = fingerprintOf(mapping, source);
    const state = options.recreateTarget ? stored : startingState(mapping, inspection, fingerprint);
    const projection = project(mapping, source, target, state.columns);
    const incremental = incrementalOf(mapping);
    const read = await session.prepare({
      selection,
      // Without the settings, which hold the secrets of masks.
      columns: projection.columns.map(({ name, sourceColumn, expression, mask }) => ({
        name,
        sourceColumn,
        expression,
        mask,
      })),
      incremental,
      // A comparison reads the table as it is.
      changes: purpose === 'verify' ? undefined : changeFeedOf(mapping),
      feed: feedUseOf(mapping),
      peeks: purpose !== 'run' || mapping.oneOff,
      from: keepsPosition(mapping) ? state.position : null,
      span: options.range,
      idempotent: isIdempotent(rulesOf(mapping)),
      secretId: markSecretId(mapping),
      extractors: mapping.extractors ?? 1,
      split: mapping.split,
      key: projection.key.flatMap(({ sourceColumn }) => sourceColumn ?? []),
      mayHold,
      probeEmpty: mapping.options?.failOnEmptySource === true,
      probeRisks: purpose === 'preview',
    });
    if (read.sourceIsEmpty) {
      throw new MillraceError('empty_source', 'the source holds no rows, and options.failOnEmptySource is set');
    }
    return { source, fingerprint, state, projection, read };
  });
  try {
    const facts: PlanFacts = {
      ...held.value,
      runId,
      planId: randomBytes(4).toString('hex'),
      instant: new Date().toISOString().replace('T', ' ').replace('Z', '+00'),
      mapping,
      selection,
      options,
      target,
      capabilities,
    };
    return { ...held, value: { plan: buildPlan(facts), facts } };
  } catch (error) {
    await held.release();
    throw MillraceError.from(error).at(`loading into connection "${mapping.target.connection}"`);
  }
}

export function refuseOwnSource(mapping: Mapping, source: SourceDescription, target: TargetInspection): void {
  if (source.location === undefined || source.location !== target.location) return;
  throw new MillraceError(
    'invalid_config',
    `table ${showTableName(target.table)} is also the target of "${mapping.name}"; set another target.table`,
  );
}
