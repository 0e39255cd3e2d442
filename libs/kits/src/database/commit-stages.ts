import type { LoadPlan, Query, Rows } from '#model';
import { tableId, writesByTemplate } from '#sql';

/**
 * Cuts the loads of a commit, in their order, into stages. A stage is complete before the next begins, and within one
 * the target's foreign keys decide the order. A load begins a stage if it may depend on what an earlier load of the
 * stage does: through its own SQL, through the other's, or because both change the same rows.
 */
export function stagesOf<Item extends { load: LoadPlan }>(items: Item[]): Item[][] {
  const stages: Item[][] = [];
  let stage: Item[] = [];
  let tables = new Set<string>();
  let hasOwnSql = false;
  for (const run of runsOfOneWildcard(items)) {
    const loads = run.map(({ load }) => load);
    const depends = loads.some((load) => runsOwnSql(load) || readsTables(load.fill?.query) || tables.has(rowsId(load)));
    if (stages.length === 0 || hasOwnSql || depends) {
      [stage, tables] = [[], new Set()];
      stages.push(stage);
    }
    for (const item of run) stage.push(item);
    for (const load of loads) tables.add(rowsId(load));
    hasOwnSql = loads.some(runsOwnSql);
  }
  return stages;
}

function runsOfOneWildcard<Item extends { load: LoadPlan }>(items: Item[]): Item[][] {
  const runs: Item[][] = [];
  for (const [index, item] of items.entries()) {
    const { wildcard } = item.load;
    if (wildcard === undefined || wildcard !== items[index - 1]?.load.wildcard) runs.push([]);
    runs.at(-1)?.push(item);
  }
  return runs;
}

/** Identifies the rows that a load owns. Loads with different origins share a table, but no rows. */
function rowsId({ stateKey, origin }: LoadPlan): string {
  return tableId(stateKey.table) + (origin ?? '');
}

function runsOwnSql(load: LoadPlan): boolean {
  return load.preSql.length + load.postSql.length > 0 || writesByTemplate(load);
}

/** Whether the query reads anything but work tables, and so may read the table of an earlier load. */
function readsTables(query: Query | undefined): boolean {
  if (!query) return false;
  const reads = (rows: Rows): boolean =>
    rows.kind === 'step' ? readsTables(rows.query) : rows.kind === 'stored' || rows.kind === 'read';
  const written = [...query.where, ...query.columns, ...query.entries.flatMap(({ on }) => on ?? [])];
  const hasSubquery = written.some(({ expression }) =>
    expression.some((part) => typeof part === 'string' && /\bselect\b/i.test(part)),
  );
  return hasSubquery || query.template !== undefined || query.entries.some(({ rows }) => reads(rows));
}
