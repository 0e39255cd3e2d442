import { join } from 'node:path';
import {
  type ConnectorRegistry,
  entriesOf,
  type ErrorCode,
  findByName,
  isAggregated,
  itemAt,
  keepsPosition,
  type Mapping,
  matchesKeys,
  MillraceError,
  onlyTests,
  rulesOf,
  scratchConnection,
  type Verification,
} from '#model';
import { makeScratchFolder } from '#staging';
import { Connections } from '../connections.js';
import type { PlanFacts } from '../planning/plan-facts.js';
import { planRun } from '../planning/plan-run.js';
import { newRunId, type RunSpec } from '../run-spec.js';
import { engineOf } from '../transform/engine.js';
import { runWithOwnStaging } from './run-with-own-staging.js';

/** Names the scratch database. No user's connection can have this name. */
const RESULT = 'verify/result';

type Definition = Pick<RunSpec, 'mapping' | 'connections'>;

/**
 * Computes a transformation's whole result into a scratch DuckDB, and gives `use` a mapping that copies it to the
 * target.
 */
export async function withResultAsSource<T>(
  { mapping, connections: configs }: Definition,
  options: { connectors: ConnectorRegistry; cancel: AbortSignal },
  use: (copy: Definition, notes: Pick<Verification, 'notCompared' | 'warnings'>) => Promise<T>,
): Promise<T> {
  refuseUnrepeatable(mapping);
  const sessions = new Connections(options.connectors, configs, options.cancel);
  const planned = await planRun(
    { id: newRunId(), mapping },
    [await sessions.inspectTarget(mapping)],
    sessions,
    'check',
  );
  const facts = itemAt(planned.facts, 0);
  const stored = facts.projection.columns.filter(({ carried, atTarget }) => !carried && !atTarget);
  const scratch = await makeScratchFolder();
  try {
    const connections = {
      ...configs,
      [RESULT]: scratchConnection(options.connectors, join(scratch.path, 'result.duckdb')),
    };
    const place = { connection: RESULT, table: 'result' };
    const engine = engineOf(facts);
    const whole = withArraysAsText(
      wholeResult(mapping, place, Object.hasOwn(configs, engine) ? engine : undefined),
      facts,
    );
    const { error } = await runWithOwnStaging({ mapping: whole, connections }, options);
    if (error) throw new MillraceError(error.code as ErrorCode, error.message);
    const copy: Mapping = {
      ...facts.mapping,
      // Under another name the copy has no state. The stored state belongs to the real source.
      name: `${mapping.name} (result)`,
      source: place,
      transformOn: undefined,
      columns: stored.map(({ name, settings }) => ({
        ...settings,
        name,
        at: undefined,
        aggregate: undefined,
        mask: undefined,
      })),
      key: facts.projection.key.map(({ name }) => name),
      ...{ incremental: undefined, computed: undefined, steps: undefined, filter: undefined, sharedColumns: undefined },
    };
    const notCompared = facts.projection.columns.flatMap(({ name, atTarget }) =>
      atTarget ? { column: name, reason: 'the target computes it' } : [],
    );
    const warnings = keepsPosition(mapping)
      ? ['the whole result is compared, so what the next run would load counts as a difference']
      : [];
    return await use({ mapping: copy, connections }, { notCompared, warnings });
  } finally {
    await scratch.remove();
  }
}

function wholeResult(mapping: Mapping, target: Mapping['target'], transformOn: string | undefined): Mapping {
  const {
    source,
    columns = [],
    computed,
    steps,
    filter,
    sharedColumns,
    extractors,
    split,
    templates,
    options,
  } = mapping;
  const from = source.from?.map((entry) => ({ ...entry, incremental: undefined, changes: undefined }));
  return {
    name: `${mapping.name} (result)`,
    source: { ...source, from, transformOn },
    target,
    ...{ computed, steps, filter, sharedColumns, extractors, split },
    // A column that the target computes is not compared, but it may be the aggregate that makes the query group its
    // rows.
    columns: columns.map(({ at, ...column }) =>
      at === 'target'
        ? { name: column.name, expression: column.aggregate ? 'count(*)' : 'NULL', aggregate: column.aggregate }
        : { ...column, at, type: undefined, checkNull: undefined, insert: undefined },
    ),
    onlyListedColumns: mapping.onlyListedColumns,
    key: [],
    templates: { step: templates?.step },
    options: {
      ...options,
      auditColumns: false,
      failOnEmptySource: false,
      disableTargetDdl: false,
      onDelete: undefined,
    },
  };
}

/** Keeps arrays as text unless the target has lists, since the scratch database would turn them into lists. */
function withArraysAsText(whole: Mapping, { read, projection, target }: PlanFacts): Mapping {
  const names = read.columns.flatMap(({ name, type, role, wasArray }, index) => {
    const loaded = findByName(name, target.columns ?? [])?.type;
    const isArray = wasArray === true || (type.kind === 'other' && type.arrayOf !== undefined);
    const isText = loaded?.kind === 'text' || (loaded?.kind === 'other' && !loaded.listOf);
    return isArray && isText && !projection.columns[index]?.carried && role === 'data' ? name : [];
  });
  const asText = new Set(names);
  const listed = (whole.columns ?? []).map((column) =>
    asText.delete(column.name) ? { ...column, type: 'text' } : column,
  );
  return { ...whole, columns: [...listed, ...[...asText].map((name) => ({ name, type: 'text' }))] };
}

function refuseUnrepeatable(mapping: Mapping): void {
  const { templates, target } = mapping;
  const reasons: [unknown, string][] = [
    [templates?.apply ?? templates?.load, 'a template writes its rows'],
    [
      isAggregated(mapping) && keepsPosition(mapping) && !matchesKeys(rulesOf(mapping)),
      'it inserts the totals of each run',
    ],
    [
      entriesOf(mapping).some(
        ({ entry }) => onlyTests(entry) && entry.connection === target.connection && entry.table === target.table,
      ),
      'its rows depend on what the target held',
    ],
  ];
  const [, reason] = reasons.find(([applies]) => applies) ?? [];
  if (reason) throw new MillraceError('invalid_config', `${reason}, so its target is no copy to verify`);
}
