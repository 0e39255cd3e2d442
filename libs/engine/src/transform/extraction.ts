import {
  type Column,
  type Expression,
  findByName,
  isAlwaysPresent,
  isSliced,
  itemAt,
  type Mapping,
  type PreparedRead,
  type Query,
  referencesIn,
  type Rows,
  soleReference,
  type Split,
  textOf,
  unusedName,
  type ColumnToRead,
} from '#model';
import type { Destination } from '../planning/destination.js';
import type { PlanDraft, PlannedRead } from '../planning/plan-draft.js';
import { requestFor } from '../planning/read-request.js';
import { describeOrLocateError } from './locate-error.js';
import { keyOf, type Leaf, readLeaf } from '../planning/leaves.js';
import { driverOf, leavesOf, type Node, type Output, queryInSource, type Relation, storedRows } from './relations.js';
import { refuse } from './scope.js';

/**
 * Which rows to read. `new` is those past the position, and `touched` is the whole of each group that has such rows.
 * `all groups` gives the same rows as `all`, but also advances the position.
 */
export type Extent = 'all' | 'new' | 'touched' | 'all groups';

/** The rows that one source produces, with every column that any destination of a group requests. */
export class Extraction {
  readonly outputs: Output[] = [];
  private readonly reads = new Map<Extent, PlannedRead>();

  constructor(
    readonly relation: Pick<Relation, 'nodes' | 'where'>,
    private readonly group: Destination[],
    private readonly draft: PlanDraft,
  ) {}

  get driver(): Leaf | undefined {
    return driverOf(this.relation.nodes);
  }

  get connection(): string {
    return itemAt(leavesOf(this.relation.nodes), 0).selection.connection;
  }

  /** Adds an output unless it is there already, and returns the name under which it is read. */
  request(output: Output): string {
    const known = this.outputs.find((other) => identityOf(other) === identityOf(output));
    if (known) return known.name;
    const name = unusedName(
      output.name,
      this.outputs.map((other) => other.name),
    );
    this.outputs.push({ ...output, name });
    return name;
  }

  async read(extent: Extent): Promise<PlannedRead> {
    const [first, another] = this.relation.nodes;
    const alone = first && !another && 'leaf' in first && !this.outputs.some(({ aggregate }) => aggregate);
    // A test for rows or a count uses no column, but a read needs at least one.
    if (this.outputs.length === 0) this.outputs.push(this.anyColumn());
    const read =
      this.reads.get(extent) ?? (await (alone ? this.readAlone(first.leaf, extent) : this.readJoined(extent)));
    this.reads.set(extent, read);
    return read;
  }

  private anyColumn(): Output {
    const [first] = this.relation.nodes;
    const [column] = (first && 'leaf' in first && first.leaf.description?.columns) || [];
    const bySql = !first || !column || this.draft.connections.sqlOf(this.connection);
    return {
      name: 'one',
      expression: bySql ? ['1'] : [{ alias: first.alias, column: column.name }],
      field: 'source',
      at: 'source',
    };
  }

  private async readAlone(leaf: Leaf, extent: Extent): Promise<PlannedRead> {
    const { draft, group, outputs, relation } = this;
    const columns = outputs.map(({ name, expression, settings, field }): ColumnToRead => {
      const [sole, mask] = [soleReference(expression), settings?.mask?.method];
      return sole
        ? { name, sourceColumn: sole.column, mask }
        : { name, expression: this.sqlOf(leaf, expression, field), mask };
    });
    const filters = relation.where.map(({ expression, field }) => this.sqlOf(leaf, expression, field));
    // The selection object is reused where possible, since its files have already been examined for it.
    let { selection } = leaf;
    const { filter, use } = selection;
    if (filters.length > 0) {
      const own = filter === undefined ? [] : [this.sqlOf(leaf, [filter], leaf.field)];
      selection = { ...selection, filter: [...own, ...filters].join(' AND ') };
    }
    if (extent === 'all' && use?.incremental) {
      selection = { ...selection, use: { ...use, incremental: undefined, from: null, span: undefined } };
    }
    const positioned = extent === 'new' && leaf.drives;
    return readLeaf(leaf, group, draft, { positioned, selection, columns, key: keyOf(leaf) });
  }

  /** Writes an expression in the SQL of the leaf's own source. The table gets an alias only if a subquery needs one. */
  private sqlOf({ selection, alias }: Leaf, expression: Expression, field: string): string {
    const reader = this.draft.connections.sqlOf(selection.connection);
    if (!reader)
      refuse(`${field}: connection "${selection.connection}" runs no SQL, so it cannot have at: source or a mask here`);
    const parts = expression.map((part) => {
      if (typeof part === 'string') return part;
      if (part.nested && !part.bare && itemAt(this.group, 0).mapping.source.from) selection.alias ??= alias;
      return ((part.bare ?? part.nested) && part.written) || reader.identifier(part.column);
    });
    return reader.enclose(parts.join(''));
  }

  private async readJoined(extent: Extent): Promise<PlannedRead> {
    const { draft, group, relation, outputs, connection } = this;
    const driver = extent === 'all' ? undefined : this.driver;
    const inPlace = new Map<Leaf, Rows>();
    for (const leaf of leavesOf(relation.nodes)) {
      if (isSliced(leaf.selection)) inPlace.set(leaf, rowsOf(await this.prepareInPlace(leaf, false)));
    }
    const fresh = driver && (await this.prepareInPlace(driver, true));
    const withRows = (rows?: Rows): Query =>
      queryInSource(relation, outputs, (leaf) => (leaf === driver && rows) || (inPlace.get(leaf) ?? storedRows(leaf)));
    const query = withRows(fresh && extent === 'new' ? rowsOf(fresh) : undefined);
    const aggregated = outputs.some(({ aggregate }) => aggregate);
    const tracking = (!aggregated && fresh?.columns.filter(({ role }) => role !== 'data')) || [];
    query.columns.push(
      ...tracking.map(({ name }) => ({
        name,
        expression: [{ alias: driver?.alias ?? '', column: name }],
        field: 'incremental',
      })),
    );
    const { columns } = await describeOrLocateError(query, (composed) =>
      draft.connections.withSource(connection, (source) => source.describe({ connection, composed })),
    );
    if (fresh && extent === 'touched') {
      query.touchedBy = { entries: withRows(rowsOf(fresh)).entries, groups: groupsOf(query, columns) };
    }
    const { copy } = driver ?? itemAt(leavesOf(relation.nodes), 0);
    const { split, warnings } = this.splitOf(copy, columns);
    const planned = await draft.read(
      {
        ...requestFor(copy, group, false, draft.purpose),
        selection: { connection, composed: query },
        columns: query.columns.map(({ name }, index) => ({
          name,
          sourceColumn: name,
          mask: outputs[index]?.settings?.mask?.method ?? tracking[index - outputs.length]?.mask,
        })),
        extractors: warnings.length > 0 ? 1 : (copy.extractors ?? 1),
        split,
        key: outputs.filter(({ aggregate }) => aggregated && !aggregate).map(({ name }) => name),
      },
      { group },
    );
    const { read } = planned;
    for (const [index, column] of read.columns.entries()) {
      column.role = tracking[index - outputs.length]?.role ?? 'data';
      column.nullable = this.originOf(outputs[index])?.nullable ?? true;
    }
    if (fresh) Object.assign(read, { position: fresh.position, span: fresh.span, oldHashes: fresh.oldHashes });
    read.warnings.push(...warnings, ...(fresh?.warnings ?? []));
    read.risks.push(...(fresh?.risks ?? []));
    return planned;
  }

  /** Prepares the leaf's own read, which is not run by itself but becomes part of the query. */
  private prepareInPlace(leaf: Leaf, positioned: boolean): Promise<PreparedRead> {
    const { relation, outputs, draft, group } = this;
    const of = (expressions: { expression: Expression }[]): string[] =>
      expressions
        .flatMap(({ expression }) => referencesIn(expression))
        .flatMap(({ alias, column }) => (alias === leaf.alias ? column : []));
    const conditions = [...relation.nodes.flatMap(({ on }) => on ?? []), ...relation.where];
    const names = new Set([...of([...conditions, ...outputs]), ...(leaf.description?.primaryKey ?? [])]);
    if (names.size === 0) names.add(itemAt(leaf.description?.columns ?? [], 0).name);
    // The mask is not applied here. It is passed on so that no row hash gives the value away.
    const maskOf = (name: string): ColumnToRead['mask'] =>
      outputs.find((output) => output.settings?.mask && of([output]).includes(name))?.settings?.mask?.method;
    const columns = [...names].map((name) => ({ name, sourceColumn: name, mask: maskOf(name) }));
    const request = { ...requestFor(leaf.copy, group, positioned, draft.purpose), extractors: 1, split: undefined };
    return draft.prepareOnly({ ...request, selection: leaf.selection, columns, key: [] });
  }

  /** Chooses the column to partition by. The result itself is partitioned, so that no group is split. */
  private splitOf({ split, extractors = 1 }: Mapping, columns: Column[]): { split?: Split; warnings: string[] } {
    if (extractors === 1) return { warnings: [] };
    const plain = this.outputs.filter(({ aggregate, settings }) => !aggregate && !settings?.mask);
    const named = plain.find(({ name, expression }) =>
      [name, soleReference(expression)?.column].some((one) => one?.toLowerCase() === split?.column?.toLowerCase()),
    );
    if (split?.column !== undefined && named) return { split: { ...split, column: named.name }, warnings: [] };
    const whole = plain.find(
      (output) =>
        findByName(output.name, columns)?.type.kind === 'integer' && isDeterministic(output, this.relation.nodes),
    );
    if (whole) return { split: { column: whole.name }, warnings: [] };
    return {
      warnings: [
        `read as one partition, not ${extractors}: the result has no integer column to split by that comes from its own row`,
      ],
    };
  }

  /** Returns the source column if the output is just that column and no join can make it NULL. */
  originOf(output: Output | undefined): Column | undefined {
    const { nodes } = this.relation;
    const sole = output && soleReference(output.expression);
    const index = nodes.findIndex(({ alias }) => alias === sole?.alias);
    const node = nodes[index];
    if (!node || !('leaf' in node) || !isAlwaysPresent(nodes, index)) return undefined;
    return node.leaf.description?.columns.find(({ name }) => name === sole?.column);
  }
}

/** Returns the columns that the query groups by. `columns` describes all of the query's columns. */
export function groupsOf(query: Query, columns: Column[]): Column[] {
  return columns.filter((_, index) => {
    const { aggregate, expression } = itemAt(query.columns, index);
    return !aggregate && referencesIn(expression).length > 0;
  });
}

/**
 * Whether an output has the same value each time. Only such a one can partition, as each partition runs the query
 * again.
 */
function isDeterministic({ aggregate, expression }: Output, nodes: Node[]): boolean {
  const references = referencesIn(expression);
  if (aggregate || references.length === 0 || /\b(over|rand|random|nextval)\b/i.test(textOf(expression))) return false;
  return references.every(({ alias, column }) => {
    const node = nodes.find((one) => one.alias === alias);
    if (!node || 'leaf' in node) return true;
    const { outputs, template, nodes: within } = node.step;
    return !template && outputs.some((output) => output.name === column && isDeterministic(output, within));
  });
}

function rowsOf({ context, columns }: PreparedRead): Rows {
  return { kind: 'read', context, names: columns.map(({ name }) => name) };
}

function identityOf({ expression, settings, name }: Output): string {
  const sole = soleReference(expression);
  return JSON.stringify([sole ? [sole.alias, sole.column] : expression, settings?.mask && name]);
}
