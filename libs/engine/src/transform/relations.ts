import {
  changeFeedOf,
  type ColumnReference,
  type ColumnSettings,
  type ComputedField,
  type Condition,
  itemAt,
  type JoinKind,
  type Mapping,
  onlyTests,
  type Query,
  type QueryColumn,
  type Rows,
  showPath,
  type SourceEntry,
  type SqlReader,
  type Template,
} from '#model';
import type { Connections } from '../connections.js';
import type { Leaf, Leaves } from '../planning/leaves.js';
import { inField, refuse, Scope, type ScopeEntry } from './scope.js';

/** Joined rows, before it is decided where each part of them is made. */
export interface Relation {
  nodes: Node[];
  where: Condition[];
  /** The database that holds all its sources, and so can join them. */
  home?: string;
  scope: Scope;
}

export type Node = { alias: string; join: JoinKind; on?: Condition } & ({ leaf: Leaf } | { step: Step });

export interface Step extends Relation {
  outputs: Output[];
  template?: Template;
}

export interface Output extends QueryColumn {
  at: 'source' | 'transform';
  settings?: ColumnSettings;
}

interface Written {
  from: SourceEntry[];
  filter?: string;
  computed?: ComputedField[];
}

/** Resolves the names in a mapping's joins and steps. `engine` parses the SQL that no single source runs. */
export class Relations {
  private readonly steps = new Map<string, Step>();

  constructor(
    private readonly mapping: Mapping,
    private readonly leaves: Leaves,
    private readonly connections: Connections,
    readonly engine: SqlReader,
  ) {}

  ofMapping(): Relation {
    const { source, computed, steps = [] } = this.mapping;
    for (const { name } of steps) this.step(name);
    if (source.from) return this.joined({ from: source.from, filter: source.filter, computed }, 'source.', '');
    const leaf = itemAt([...this.leaves.values()], 0);
    return this.relation([{ alias: leaf.alias, join: 'inner', leaf }], { from: [], computed }, '', '');
  }

  /** Parses a listed column, by the SQL rules of the place where it runs. `known` is what it reads, if that is settled. */
  output(
    { scope }: Relation,
    settings: ColumnSettings,
    field: string,
    usual: Output['at'],
    known?: ColumnReference,
  ): Output {
    const { name, sourceColumn = name, expression, aggregate, tags, mask } = settings;
    const at = mask ? 'source' : settings.at === 'source' || settings.at === 'transform' ? settings.at : usual;
    const there = at === 'transform' ? scope.with({}, this.engine) : scope;
    const parsed = known
      ? [known]
      : inField(field, () => (expression === undefined ? there.named(sourceColumn) : there.parse(expression)));
    return { name, expression: parsed, aggregate, tags, field, at, settings };
  }

  private step(name: string): Step {
    const known = this.steps.get(name);
    if (known) return known;
    const { steps = [], templates } = this.mapping;
    const index = steps.findIndex((step) => step.name === name);
    const [written, place] = [itemAt(steps, index), `steps[${index}].`];
    const relation = this.joined(written, place, place);
    const outputs = written.columns
      .filter(({ enabled }) => enabled !== false)
      .map((column) =>
        this.output(relation, column, `${place}columns: "${column.name}"`, relation.home ? 'source' : 'transform'),
      );
    const home = outputs.some(({ at }) => at === 'transform') ? undefined : relation.home;
    const step = { ...relation, home, outputs, template: templates?.step };
    this.steps.set(name, step);
    return step;
  }

  /** Returns the entry's step with the entry's filter applied. */
  private filtered({ alias, step: name = '', filter }: SourceEntry, place: string): Step {
    const step = this.step(name);
    if (filter === undefined) return step;
    const relation = this.relation([{ alias, join: 'inner', step }], { from: [], filter }, place, place);
    const outputs = step.outputs.map(({ name, field, tags }): Output => ({
      name,
      expression: [{ alias, column: name }],
      field,
      tags,
      at: 'source',
    }));
    return { ...relation, outputs };
  }

  private joined(written: Written, place: string, computedPlace: string): Relation {
    const nodes = written.from.map((entry, index): Node => {
      const { alias, join = 'inner' } = entry;
      const leaf = this.leaves.get(entry);
      return leaf ? { alias, join, leaf } : { alias, join, step: this.filtered(entry, `${place}from[${index}].`) };
    });
    return this.relation(nodes, written, place, computedPlace);
  }

  private relation(
    nodes: Node[],
    { from, filter, computed = [] }: Written,
    place: string,
    computedPlace: string,
  ): Relation {
    const home = this.homeOf(nodes);
    const [first] = nodes;
    const alone = nodes.length === 1 && first && 'leaf' in first ? first.leaf.selection.connection : home;
    const reader = (alone === undefined ? undefined : this.connections.sqlOf(alone)) ?? this.engine;
    const scope = new Scope(reader, { entries: entriesSeenBy(nodes, nodes.length), computed });
    for (const [index, { name }] of computed.entries())
      inField(`${computedPlace}computed[${index}]`, () => scope.named(name));
    const parse = (sql: string, field: string, within = scope): Condition => ({
      expression: inField(field, () => within.parse(sql)),
      field,
    });
    for (const [index, { condition }] of from.entries()) {
      const field = `${place}${showPath(['from', index, 'condition'])}`;
      if (condition !== undefined)
        itemAt(nodes, index).on = parse(condition, field, scope.with({ entries: entriesSeenBy(nodes, index) }));
    }
    const where = filter === undefined ? [] : [parse(filter, `${place}filter`)];
    // A target that is not there yet has no rows.
    const none = nodes.some((node) => isMissing(node) && node.join === 'exists');
    if (none && nodes.some(({ join }) => join === 'right' || join === 'full')) {
      refuse(`${place}from: with a right or full join, the target that "exists" tests must be there`);
    }
    const present = nodes.filter((node) => !isMissing(node));
    return { nodes: present, where: none ? [{ expression: ['1 = 0'], field: place }] : where, home, scope };
  }

  private homeOf(nodes: Node[]): string | undefined {
    const homes = nodes.map((node) => {
      if ('step' in node) return node.step.home;
      const { selection, loaded, copy } = node.leaf;
      const joinsThere = loaded !== 'pending' && !(nodes.length > 1 && changeFeedOf(copy));
      return joinsThere && this.connections.computes(selection.connection) ? selection.connection : undefined;
    });
    return new Set(homes).size === 1 ? homes[0] : undefined;
  }
}

function isMissing(node: Node): boolean {
  return 'leaf' in node && node.leaf.description === null;
}

/**
 * Returns the entries that the condition of the node at `index` may name. An index past the end stands for all other
 * SQL.
 */
function entriesSeenBy(nodes: Node[], index: number): ScopeEntry[] {
  return nodes.map((node, at) => ({
    alias: node.alias,
    columns: 'leaf' in node ? (node.leaf.description?.columns ?? null) : node.step.outputs,
    ...(at > index && { hidden: 'is joined later' }),
    ...(at < index && onlyTests(node) && { hidden: 'is only tested for rows, and gives no columns' }),
  }));
}

/**
 * Builds the query for a relation whose sources are all in one database. `rowsOf` may substitute other rows for a leaf.
 */
export function queryInSource(
  { nodes, where }: Pick<Relation, 'nodes' | 'where'>,
  columns: QueryColumn[],
  rowsOf: (leaf: Leaf) => Rows = storedRows,
): Query {
  const entries = nodes.map((node) => {
    const { alias, join, on } = node;
    if ('leaf' in node) return { alias, join, on, rows: rowsOf(node.leaf) };
    const query = { ...queryInSource(node.step, node.step.outputs), template: node.step.template };
    return { alias, join, on, rows: { kind: 'step', query } satisfies Rows };
  });
  return { entries, where, columns: columns.map(withoutSettings) };
}

export function storedRows({ selection: { query = '', filter, alias }, description, loaded }: Leaf): Rows {
  const origin = description?.table ? { table: description.table, ownRowsOnly: description.ownRowsOnly } : { query };
  return { kind: 'stored', origin, filter, alias, expected: loaded && description?.columns };
}

/** Drops the settings, which hold the secrets of masks, since a query becomes part of the stored plan. */
export function withoutSettings({ name, expression, aggregate, tags, field }: QueryColumn): QueryColumn {
  return { name, expression, aggregate, tags, field };
}

export function leavesOf(nodes: Node[]): Leaf[] {
  return nodes.flatMap((node) => ('leaf' in node ? node.leaf : leavesOf(node.step.nodes)));
}

export function driverOf(nodes: Node[]): Leaf | undefined {
  return leavesOf(nodes).find(({ drives }) => drives);
}
