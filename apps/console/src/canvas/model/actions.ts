import { type Fields, type Path, textIn, withValue } from '../../forms/paths';
import { isWildcard } from '../../mappings/mapping-ends';
import { matchByName } from '../../mappings/model/match-by-name';
import { type Outline, relationAt, scopeAt } from '../../mappings/model/outline';
import { named, namesOf, type Reference, type Relation, sqlOf, unusedName } from '../../mappings/model/relations';
import { bothOf } from '../../mappings/model/sql-names';
import {
  aggregateSql,
  mapColumns,
  outputAt,
  removeColumns,
  renameColumn,
  setExpression,
  splitAggregate,
  valueOf,
} from './column-edits';
import type { Graph, GraphNode, Port } from './graph';
import { joinOn, unjoined } from './join-edits';
import { addField, addSource, addStep, removeEntry, removeField, removeStep, removeTarget } from './node-edits';

// What a gesture on the canvas means. The mouse and the keyboard both end here.

/** An edit, with what to select after it and how to announce it. */
export interface Change {
  draft: Fields;
  select?: Port;
  said: string;
}

/** An edit that is possible. It is made only when it is called, so that every column can be asked cheaply. */
export type Action = () => Change;

export function nodeAt({ nodes }: Graph, port: Port | undefined): GraphNode | undefined {
  return nodes.find(({ id }) => id === port?.node);
}

export function givesColumns({ kind }: GraphNode): boolean {
  return ['source', 'field', 'expressions', 'aggregate'].includes(kind);
}

/** Returns what dropping a column onto another column, or onto a node, would do. */
export function connect(outline: Outline, graph: Graph, from: Port, to: Port): Action | undefined {
  const [start, end] = [nodeAt(graph, from), nodeAt(graph, to)];
  if (!start || !end || start === end || from.column === undefined || start.relation !== end.relation) return undefined;
  const { column } = from;
  // A line may also be drawn backwards, from the column that is to get the value.
  if (!givesColumns(start)) return givesColumns(end) ? connect(outline, graph, to, from) : undefined;
  if (start.kind === 'expressions' || start.kind === 'aggregate') return redirect(outline, start, column, to);
  const reference = { owner: start.id, column };
  const entry = relationAt(outline, start.id).entries.find(({ path }) => path === start.id);
  if (end.kind === 'source') {
    if (!entry || to.column === undefined) return undefined;
    const other = { owner: end.id, column: to.column };
    return () => {
      const { draft, path } = joinOn(outline, [[reference, other]]);
      return { draft, select: { node: path }, said: `Joined ${start.title} with ${end.title}` };
    };
  }
  if (end.sqlPath !== undefined) return mention(outline, end, end.sqlPath, reference);
  if (entry?.isTest) return undefined;
  return () => giveValue(outline, end, to.column, reference);
}

/** Sends the result of an expression to another column of its target. */
function redirect(outline: Outline, { owner }: GraphNode, name: string, { node, column }: Port): Action | undefined {
  if (node !== owner || column === undefined || named(column, outputAt(outline, owner).columns)) return undefined;
  const said = `Mapped ${name} to ${column}`;
  return () => ({ draft: renameColumn(outline, owner, name, column), select: { node, column }, said });
}

/** Adds a column's name to the SQL of a filter, a join or an expression. */
function mention(outline: Outline, node: GraphNode, path: Path, reference: Reference): Action | undefined {
  const scope = scopeAt(outline, path);
  if (![...scope.entries, ...scope.computed].some((one) => one.path === reference.owner)) return undefined;
  return () => {
    const [before, name] = [textIn(outline.draft, path), sqlOf(scope, reference)];
    const continued = before === undefined || before === 'NULL' ? name : `${before.trimEnd()} ${name}`;
    const startsAnew =
      node.kind !== 'field' && /[\w'")`\]]\s*$/.test(before ?? '') && !/\b(and|or)\s*$/i.test(before ?? '');
    const draft = withValue(outline.draft, path, startsAnew ? bothOf(before, name) : continued);
    return { draft, select: { node: node.id }, said: `Added ${reference.column} to the SQL` };
  };
}

function giveValue(outline: Outline, node: GraphNode, onto: string | undefined, reference: Reference): Change {
  const output = outputAt(outline, node.owner);
  const sql = sqlOf(output.relation, reference);
  if (node.kind === 'aggregate' && onto === undefined) return aggregate(outline, node.owner, reference);
  const name = onto ?? unusedName(reference.column, output.columns);
  const present = named(name, output.columns);
  const called = present && splitAggregate(valueOf(output, present)).called;
  const draft = called
    ? setExpression(outline, node.owner, name, aggregateSql(called, sql))
    : mapColumns(outline, node.owner, [[name, reference]]);
  return { draft, select: { node: node.owner, column: name }, said: `Mapped ${reference.column} to ${name}` };
}

function isNumber({ entries }: Relation, { owner, column }: Reference): boolean {
  const columns = entries.find(({ path }) => path === owner)?.columns;
  // The type of an expression or of a step's column is not known, and most often it is a number.
  return named(column, columns)?.isNumber ?? true;
}

/** Adds the sum of a number, the count of another column, or the count of the rows. */
function aggregate(outline: Outline, path: Path, of?: Reference): Change {
  const { relation, columns } = outputAt(outline, path);
  const called = of && isNumber(relation, of) ? 'sum' : 'count';
  const name = unusedName(of ? `${called}_${of.column}` : 'row_count', columns);
  const draft = setExpression(outline, path, name, aggregateSql(called, of ? sqlOf(relation, of) : '*'));
  return { draft, select: { node: `${path}.aggregate`, column: name }, said: `Added the aggregate ${name}` };
}

export function remove(outline: Outline, graph: Graph, port: Port): Action | undefined {
  const node = nodeAt(graph, port);
  if (!node) return undefined;
  const { kind, owner, title } = node;
  const { draft } = outline;
  const columns = outline.outputs.find(({ path }) => path === owner)?.columns ?? [];
  if (port.column !== undefined && kind !== 'field') {
    const { column: name } = port;
    if (!columns.some((column) => column.name === name)) return undefined;
    return () => ({ draft: removeColumns(outline, owner, [name]), select: { node: owner }, said: `Removed ${name}` });
  }
  if (kind === 'target' && outputAt(outline, owner).fields.connection === undefined && owner === 'target')
    return undefined;
  const computed = columns.filter(({ isCopy, settings }) => (kind === 'aggregate' ? settings.aggregate : !isCopy));
  const withoutComputed = (): Fields =>
    removeColumns(
      outline,
      owner,
      computed.map(({ name }) => name),
    );
  const edits: Record<typeof kind, () => Fields> = {
    source: () => removeEntry(outline, owner),
    join: () => unjoined(draft, owner),
    filter: () => withValue(draft, node.id, undefined),
    field: () => removeField(outline, owner),
    expressions: withoutComputed,
    aggregate: withoutComputed,
    step: () => removeStep(outline, owner),
    target: () => removeTarget(outline, owner),
  };
  return () => ({ draft: edits[kind](), said: `Removed ${title}` });
}

export type Addition = 'filter' | 'expression' | 'aggregate' | 'step' | 'by name';

/** Returns what each button of the toolbar would do. They act on the selection, or else on the mapping as a whole. */
export function additions(outline: Outline, graph: Graph, selection?: Port): Partial<Record<Addition, Action>> {
  const { draft } = outline;
  const node = nodeAt(graph, selection);
  const relation = relationAt(outline, node?.relation ?? 'source');
  const [first] = relation.entries;
  if (!first) return {};
  const outputs = outline.outputs.filter((one) => one.relation === relation);
  const output = outputs.find(({ path }) => path === node?.owner) ?? outputs[0];
  const entry = relation.entries.find(({ path }) => path === node?.id);
  const column = namesOf(relation).find((one) => one.owner === selection?.node && one.column === selection.column);
  const reference = column && { owner: column.owner, column: column.column };
  const filtered = entry?.path ?? (node?.owner.startsWith('targets') ? node.owner : relation.path);
  const filter: Action = () => ({ draft, select: { node: `${filtered}.filter` }, said: 'Write the condition' });
  if (!output || isWildcard(draft)) return { filter };
  const matches = matchByName(output);
  const mapped =
    node?.owner === output.path ? output.columns.find(({ name }) => name === selection?.column) : undefined;
  return {
    filter,
    expression() {
      const added = addField(outline, relation.path, reference);
      return { draft: added.draft, select: { node: added.path }, said: 'Added an expression' };
    },
    aggregate() {
      // A masked column cannot be aggregated, and its mask must not be dropped to allow that.
      if (!mapped || mapped.settings.aggregate || mapped.settings.mask)
        return aggregate(outline, output.path, reference);
      const { name, uses, isCopy } = mapped;
      const called = isCopy && uses[0] && !isNumber(relation, uses[0]) ? 'count' : 'sum';
      const changed = setExpression(outline, output.path, name, aggregateSql(called, valueOf(output, mapped)));
      return { draft: changed, select: { node: `${output.path}.aggregate`, column: name }, said: `Aggregated ${name}` };
    },
    step() {
      const added = addStep(outline, (entry ?? first).path);
      return { draft: added.draft, select: { node: added.path }, said: 'Added a step' };
    },
    'by name':
      matches.length === 0
        ? undefined
        : () => ({
            draft: mapColumns(outline, output.path, matches),
            select: { node: output.path },
            said: `Mapped ${matches.length} by name`,
          }),
  };
}

/** Adds a source, and selects its join if it needs one. */
export function readFrom(outline: Outline, table: Fields, into?: Path): Change {
  const { draft, path } = addSource(outline, table, into);
  const isFirst = path === 'source' || path.endsWith('.0');
  return { draft, select: { node: isFirst ? path : `${path}.join` }, said: 'Added a source' };
}
