import { itemAt, loadTypeOf, optionsInEffect, type Preview, rulesOf, showTableName, type Target } from '#model';
import type { Connections } from '../connections.js';
import { newRunId, type RunSpec } from '../run-spec.js';
import { type PreviewedLoad, previewStructure } from '../structure/carry-structure.js';
import type { PlanFacts } from './plan-facts.js';
import { planRun } from './plan-run.js';

type Definition = Omit<RunSpec, 'id' | 'connections'>;

const NO_TRANSACTION =
  'the target has no transaction, so this load is at-least-once: what a failed run wrote stays, and the next run sends it again, except for the inserts that state.path has recorded';

const PARTIAL_READ =
  'only part of the source is read, and every other row of the target counts as absent; set target.scope to keep them';

/** Describes what a run would do now, without changing anything. */
export async function previewRun(definition: Definition, connections: Connections): Promise<Preview> {
  const previewed = await previewLoad(definition, connections);
  await previewStructure([previewed], connections);
  return previewed.preview;
}

/** Previews one table of a set. `previewStructure` then completes the previews of all its tables. */
export async function previewLoad(definition: Definition, connections: Connections): Promise<PreviewedLoad> {
  const { mapping } = definition;
  const { plan, facts, statements } = await planRun(
    { ...definition, id: newRunId() },
    await connections.inspectTargets(mapping),
    connections,
    'preview',
  );
  const listed = (texts: string[]): string => [...new Set(texts)].join(', ');
  const positioned = facts.findLast(({ read }) => read.position);
  const onTargets: string[] = [];
  const tableDdl: string[] = [];
  for (const commit of plan.commits) {
    const explain = async (session: Target): Promise<string[]> => {
      tableDdl.push(...(session.explainTables?.(commit) ?? []));
      return session.explain(plan, commit);
    };
    if (plan.commits.length > 1) onTargets.push(`-- in "${commit.connection}"`);
    onTargets.push(...(await connections.withTarget(commit.connection, explain, 'read')));
  }
  const { key, tableChange: change } = itemAt(itemAt(plan.commits, 0).loads, 0);
  const columns = change.kind === 'create' ? change.columns : [...change.widen, ...change.add];
  const preview: Preview = {
    mapping: mapping.name,
    load: listed(facts.map((one) => one.mapping.load ?? 'full_refresh')),
    target: facts.map(({ target }) => showTableName(target.table)).join(', '),
    options: optionsInEffect(definition.options),
    guarantee: listed(facts.map((one) => guaranteeOf(one).guarantee)),
    format: listed(plan.reads.flatMap(({ format, partitions }) => (partitions.length > 0 ? format : []))),
    key: key.columns,
    bounds: positioned
      ? { from: positioned.state.position?.watermark ?? null, to: positioned.read.position?.watermark ?? null }
      : null,
    partitions: plan.reads.flatMap(({ partitions }, read) =>
      partitions.map(({ label }, index) => ({ label, statement: itemAt(itemAt(statements, read), index) })),
    ),
    statements: onTargets,
    tableDdl,
    warnings: plan.warnings,
    risks: [...new Set(facts.flatMap((one) => [...clearingOf(one, definition), ...risksOf(one)]))],
  };
  const primaryKey =
    change.kind === 'create' && change.index?.kind === 'primary key' ? change.index.columns : undefined;
  return { mapping, preview, load: { createsTable: change.kind === 'create', columns, primaryKey } };
}

function guaranteeOf({ mapping, capabilities }: PlanFacts): { guarantee: string; risk?: string } {
  const { guarantee } = capabilities;
  const risk = guarantee === 'at-least-once' ? NO_TRANSACTION : undefined;
  return capabilities.guaranteeOf?.(loadTypeOf(mapping)) ?? { guarantee, risk };
}

function clearingOf({ target, state }: PlanFacts, { options }: Definition): string[] {
  const table = showTableName(target.table);
  if (options?.recreateTarget) return [`the run drops ${table} with all its rows, and makes it anew`];
  const kept = state.position ? ', and keeps the watermark, so the rows up to it are not loaded again' : '';
  return options?.truncateTarget ? [`the run first removes the rows of ${table}${kept}`] : [];
}

function risksOf(facts: PlanFacts): string[] {
  const { mapping, read } = facts;
  const { risk } = guaranteeOf(facts);
  const { filter, limit, offset } = mapping.source;
  const removes = loadTypeOf(mapping).replaces ?? rulesOf(mapping).ifAbsent !== 'keep';
  const partial = [filter, limit, offset].some((setting) => setting !== undefined);
  return [
    ...read.risks,
    ...(removes && partial && mapping.target.scope === undefined ? [PARTIAL_READ] : []),
    ...(risk ? [risk] : []),
  ];
}
