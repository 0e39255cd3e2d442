import { type Path, textIn, valueAt } from '../../forms/paths';
import { endOf, isWildcard, loadOf } from '../../mappings/mapping-ends';
import { type Outline, scopeAt } from '../../mappings/model/outline';
import type { Output, OutputColumn } from '../../mappings/model/outputs';
import { type Entry, named, type Reference, referencesIn, type Relation } from '../../mappings/model/relations';
import { labelOf, sentence } from '../../ui/format';
import { suggestedJoins } from './join-edits';

export type NodeKind = 'source' | 'join' | 'filter' | 'field' | 'expressions' | 'aggregate' | 'step' | 'target';

export interface GraphNode {
  /** The path of its settings, or for a join, expressions and an aggregate their owner's path and the kind. */
  id: string;
  kind: NodeKind;
  /** The path of the entry, relation, field, step or target that it draws. */
  owner: Path;
  /** The path of its relation. */
  relation: Path;
  title: string;
  detail?: string;
  /** Where its SQL is, if it has any. */
  sqlPath?: Path;
  rows: Row[];
}

export interface Row {
  name: string;
  note?: string;
  /** Where the column is listed. */
  path?: Path;
  mark?: 'key' | 'masked';
  /** A column that the target table has and that gets no value, or one that a load will add to the table. */
  state?: 'unmapped' | 'new';
}

/** A node, or one of its columns. */
export interface Port {
  node: string;
  column?: string;
}

export interface Link {
  from: Port;
  to: Port;
  /** A `value` flows along it, a `condition` reads it, a foreign key has `suggested` it, or it stands for all `rows`. */
  kind: 'value' | 'condition' | 'suggested' | 'rows';
}

export interface Graph {
  nodes: GraphNode[];
  links: Link[];
}

export function portOf({ owner, column }: Reference): Port {
  return { node: owner, column };
}

export function keyOf({ node, column }: Port): string {
  return column === undefined ? node : `${node} ${column}`;
}

/** Draws an outline. `wanted` is the id of a filter that is drawn even while it has no SQL. */
export function graphOf(outline: Outline, wanted?: string): Graph {
  const drawing = new Drawing(outline, wanted);
  for (const relation of outline.relations) drawing.addRelation(relation);
  for (const output of outline.outputs) drawing.addOutput(output);
  return drawing.finish();
}

class Drawing {
  private readonly nodes: GraphNode[] = [];
  private readonly links: Link[] = [];

  constructor(
    private readonly outline: Outline,
    private readonly wanted?: string,
  ) {}

  addRelation(relation: Relation): void {
    const { path, entries, computed } = relation;
    for (const [index, entry] of entries.entries()) {
      this.addEntry(entry, relation);
      if (index > 0) this.addJoin(entry, relation);
      this.addFilter(entry.path, relation, entry.path, entry.alias && `Of ${entry.alias}`);
    }
    if (entries[0]?.path !== path) this.addFilter(path, relation, entries[0]?.path, 'Of the joined rows');
    for (const { path: id, name, expression } of computed) {
      const own = { id, owner: id, relation: path, sqlPath: `${id}.expression` };
      this.nodes.push({ ...own, kind: 'field', title: 'Expression', rows: [{ name }] });
      this.link(referencesIn(relation, expression, id), { node: id, column: name }, 'value');
    }
  }

  private addEntry({ path, fields, alias, step, columns = [], facts }: Entry, relation: Relation): void {
    const { connection, table } = endOf(fields);
    const title = textIn(fields, 'step') ?? table ?? (fields.query === undefined ? 'No table yet' : 'Query');
    const parts = [connection ?? 'Step', alias !== undefined && alias !== title && `as ${alias}`];
    const rows = columns.map(({ name, type }): Row => ({
      ...{ name, note: type },
      mark: facts?.primaryKey.includes(name) ? 'key' : undefined,
    }));
    const detail = parts.filter(Boolean).join(' · ');
    this.nodes.push({ id: path, kind: 'source', owner: path, relation: relation.path, title, detail, rows });
    if (step === undefined) return;
    for (const { name: column } of columns) this.link([{ owner: step, column }], { node: path, column }, 'value');
  }

  private addJoin({ path, fields, alias }: Entry, relation: Relation): void {
    const [id, kind] = [`${path}.join`, textIn(fields, 'join') ?? 'inner'];
    const title = kind.endsWith('exists') ? labelOf(kind) : `${sentence(kind)} join`;
    const own = { id, owner: path, relation: relation.path, sqlPath: `${path}.condition` };
    const suggested = suggestedJoins(this.outline, path).flat(2);
    this.addCondition(
      { ...own, kind: 'join', title, detail: alias && `With ${alias}`, rows: [] },
      suggested.length > 0 ? undefined : path,
    );
    this.link(suggested, { node: id }, 'suggested');
  }

  private addFilter(owner: Path, relation: Relation, beside?: string, detail?: string): void {
    const id = `${owner}.filter`;
    if (valueAt(this.outline.draft, id) === undefined && id !== this.wanted) return;
    const node = { id, owner, relation: relation.path, sqlPath: id, detail };
    this.addCondition({ ...node, kind: 'filter', title: 'Filter', rows: [] }, beside);
  }

  /** A condition that names no column is tied to the node that it is `beside`. */
  private addCondition(node: GraphNode & { sqlPath: Path }, beside?: string): void {
    const { outline } = this;
    const used = referencesIn(scopeAt(outline, node.sqlPath), textIn(outline.draft, node.sqlPath));
    this.nodes.push(node);
    this.link(used, { node: node.id }, 'condition');
    if (used.length === 0 && beside)
      this.links.push({ from: { node: beside }, to: { node: node.id }, kind: 'condition' });
  }

  addOutput(output: Output): void {
    const { path, fields, relation, columns, isAggregated } = output;
    const isStep = path.startsWith('steps');
    if (!isStep && relation.entries.length + columns.length === 0 && fields.connection === undefined) return;
    const own = { owner: path, relation: relation.path };
    const kind = isAggregated ? 'aggregate' : 'expressions';
    const through = { id: `${path}.${kind}`, columns: columns.filter(({ isCopy }) => isAggregated || !isCopy) };
    if (through.columns.length > 0) {
      const rows = through.columns.map(({ name, settings, path: at }): Row => {
        const isGroup = isAggregated && settings.aggregate !== true;
        return { name, path: at, note: isGroup ? 'group' : textIn(settings, 'expression') };
      });
      this.nodes.push({ ...own, id: through.id, kind, title: sentence(kind), rows });
    }
    for (const { name: column, uses, isCopy } of columns) {
      const goesThrough = isAggregated || !isCopy;
      this.link(uses, { node: goesThrough ? through.id : path, column }, 'value');
      if (goesThrough) this.link([{ owner: through.id, column }], { node: path, column }, 'value');
    }
    if (path.startsWith('targets')) {
      this.addFilter(path, relation, undefined, `Of ${this.titlesOf(output).title}`);
      this.links.push({ from: { node: `${path}.filter` }, to: { node: path }, kind: 'rows' });
    }
    // Where the columns of a plain copy are not known, one link stands for them all.
    const [source] = relation.entries;
    if (output.passesThrough && source && !source.columns)
      this.links.push({ from: { node: source.path }, to: { node: path }, kind: 'rows' });
    const named = isStep ? { title: textIn(fields, 'name') ?? 'Step', detail: 'Step' } : this.titlesOf(output);
    this.nodes.push({ ...own, ...named, id: path, kind: isStep ? 'step' : 'target', rows: this.rowsOf(output) });
  }

  private titlesOf({ fields, facts }: Output): Pick<GraphNode, 'title' | 'detail'> {
    const { draft } = this.outline;
    const end = endOf(fields);
    if (end.connection === undefined) return { title: 'No target yet', detail: 'Add one from the tables' };
    const isNew = facts?.columns === null && facts.error === undefined;
    return {
      title: end.table ?? facts?.table?.name ?? (isWildcard(draft) ? 'Each table' : "The source's name"),
      detail: [end.connection, isNew && 'new', labelOf(loadOf(draft, end))].filter(Boolean).join(' · '),
    };
  }

  /** The columns of an existing table come first, in its order. Its audit columns are the load's own business. */
  private rowsOf({ columns, facts, fields }: Output): Row[] {
    const { draft } = this.outline;
    const key = fields.key ?? draft.key;
    const rowOf = ({ name, path, settings }: OutputColumn, type?: string): Row => ({
      ...{ name, path, note: type ?? textIn(settings, 'type') },
      mark: settings.mask
        ? 'masked'
        : fields.connection && Array.isArray(key) && key.includes(name)
          ? 'key'
          : undefined,
    });
    const prefix = textIn(fields, 'options.auditPrefix') ?? textIn(draft, 'options.auditPrefix') ?? 'si_';
    const placed = new Set<OutputColumn>();
    const existing = (facts?.columns ?? []).flatMap(({ name, type }): Row | [] => {
      const column = named(name, columns);
      if (column && !placed.has(column)) return placed.add(column) && rowOf(column, type);
      return prefix && name.toLowerCase().startsWith(prefix) ? [] : { name, note: type, state: 'unmapped' };
    });
    const added = columns.filter((column) => !placed.has(column));
    return [...existing, ...added.map((one): Row => ({ ...rowOf(one), state: facts?.columns ? 'new' : undefined }))];
  }

  private link(from: Reference[], to: Port, kind: Link['kind']): void {
    this.links.push(...from.map((reference) => ({ from: portOf(reference), to, kind })));
  }

  /** Gives each source the columns that are named but not known, and drops what a malformed draft has twice. */
  finish(): Graph {
    const byId = new Map(this.nodes.map((node) => [node.id, node]));
    for (const { from } of this.links) {
      const node = byId.get(from.node);
      if (node?.kind === 'source' && from.column !== undefined) node.rows.push({ name: from.column });
    }
    for (const node of this.nodes) {
      const seen = new Set<string>();
      node.rows = node.rows.filter(({ name }) => !seen.has(name) && seen.add(name));
    }
    const links = this.links.filter(({ from, to }) => byId.has(from.node) && byId.has(to.node));
    return { nodes: this.nodes, links: [...new Map(links.map((link) => [JSON.stringify(link), link])).values()] };
  }
}
