import {
  type ColumnReference,
  type Condition,
  type Expression,
  isSliced,
  itemAt,
  keepsPosition,
  type Query,
  type QueryColumn,
  type QueryEntry,
  referencesIn,
  soleReference,
} from '#model';
import type { Destination } from '../planning/destination.js';
import type { PlanDraft } from '../planning/plan-draft.js';
import { Extraction } from './extraction.js';
import { type Node, type Output, type Relation, storedRows, withoutSettings } from './relations.js';
import { refuse } from './scope.js';

/** A query for the engine. Each entry that an extraction feeds gets its rows once that is planned. */
export interface Placed {
  query: Query;
  landings: { entry: QueryEntry; extraction: Extraction }[];
  /** Whether its conditions only test flags that the source has set. */
  filteredAtSource?: boolean;
}

const NOT_YET: QueryEntry['rows'] = { kind: 'none', columns: [] };

/** Decides what the sources make and what the engine does. Destinations of one group share their extractions. */
export class Placement {
  private readonly extractions = new Map<unknown, Extraction>();

  constructor(
    private readonly group: Destination[],
    private readonly draft: PlanDraft,
  ) {}

  /** Plans a query in which the source joins, and the engine does the rest. */
  afterSource(relation: Relation, outputs: Output[], filter: Condition[], filteredAtSource: boolean): Placed {
    const extraction = this.extraction(relation.nodes[0], relation);
    const entry: QueryEntry = { alias: 'extracted', join: 'inner', rows: NOT_YET };
    const pushed = (output: Output): Expression => [{ alias: entry.alias, column: extraction.request(output) }];
    const rewritten = ({ expression, field }: Condition): Expression =>
      rewrite(expression, (reference) => ({
        alias: entry.alias,
        column: extraction.request(rawOutput(reference, field)),
      }));
    const onEngine = outputs.filter(({ at, aggregate }) => at !== 'source' || aggregate);
    refuseUnmasking(outputs, onEngine, filteredAtSource ? [] : filter);
    const columns = masksFirst(outputs, (output) => (onEngine.includes(output) ? rewritten : pushed)(output));
    const where = filter.map((condition): Condition => {
      const { expression, field } = condition;
      if (!filteredAtSource) return { expression: rewritten(condition), field };
      const flag = pushed({
        name: 'is_wanted',
        expression: ['CASE WHEN ', ...expression, " THEN 'Y' ELSE 'N' END"],
        field,
        at: 'source',
      });
      // An unreadable row has no flag, and passes so that every target rejects it.
      return { expression: ['coalesce(', ...flag, ", 'Y') = 'Y'"], field };
    });
    return { query: { entries: [entry], where, columns }, landings: [{ entry, extraction }], filteredAtSource };
  }

  /** Plans a query in which each source gives its own rows, and the engine joins them. */
  onEngine(relation: Relation, outputs: Output[], filter: Condition[], engine: string): Placed {
    const { nodes } = relation;
    const pushedTo = new Map(
      outputs.flatMap((output) => {
        const node = nodeToPushTo(output, relation);
        return node ? [[output, node] as const] : [];
      }),
    );
    const landings: Placed['landings'] = [];
    const entries = nodes.map((node): QueryEntry => {
      const entry: QueryEntry = { alias: node.alias, join: node.join, rows: NOT_YET };
      const mustLeave = [...pushedTo.values()].includes(node);
      if ('step' in node && !mustLeave && (node.step.home ?? engine) === engine) {
        const placed = this.onEngine(node.step, node.step.outputs, [], engine);
        landings.push(...placed.landings);
        entry.rows = { kind: 'step', query: { ...placed.query, template: node.step.template } };
      } else if ('leaf' in node && !mustLeave && isResident(node, engine)) entry.rows = storedRows(node.leaf);
      else landings.push({ entry, extraction: this.extractionOfNode(node) });
      return entry;
    });
    const extractionOf = (alias: string): Extraction | undefined =>
      landings.find(({ entry }) => entries.includes(entry) && entry.alias === alias)?.extraction;
    const rewritten = ({ expression, field }: Condition): Expression =>
      rewrite(expression, (reference) => ({
        alias: reference.alias,
        column: extractionOf(reference.alias)?.request(rawOutput(reference, field)) ?? reference.column,
      }));
    const columns = masksFirst(outputs, (output) => {
      const alias = pushedTo.get(output)?.alias ?? '';
      const column = extractionOf(alias)?.request(output);
      return column === undefined ? rewritten(output) : [{ alias, column }];
    });
    const placed = (condition: Condition): Condition => ({ ...condition, expression: rewritten(condition) });
    for (const [index, { on }] of nodes.entries()) itemAt(entries, index).on = on && placed(on);
    refuseUnmasking(
      outputs,
      outputs.filter((output) => !pushedTo.has(output)),
      [...nodes.flatMap(({ on }) => on ?? []), ...relation.where, ...filter],
    );
    return { query: { entries, where: [...relation.where, ...filter].map(placed), columns }, landings };
  }

  private extractionOfNode(node: Node): Extraction {
    if ('leaf' in node && node.leaf.loaded === 'pending') {
      refuse(
        `${node.leaf.field}: an earlier mapping of the atomic workflow loads this table, and its rows can be seen only in that ` +
          'transaction: by a mapping that transforms on the same connection, reads all of it, and has no mask or at: source on it',
      );
    }
    return this.extraction('leaf' in node ? node.leaf : node, {
      nodes: [{ ...node, join: 'inner', on: undefined }],
      where: [],
    });
  }

  private extraction(of: unknown, relation: Pick<Relation, 'nodes' | 'where'>): Extraction {
    const extraction = this.extractions.get(of) ?? new Extraction(relation, this.group, this.draft);
    this.extractions.set(of, extraction);
    return extraction;
  }
}

function isResident({ leaf }: Extract<Node, { leaf: unknown }>, engine: string): boolean {
  const { selection, drives, copy, loaded } = leaf;
  // With several targets, a later one would otherwise see the rows that an earlier one has just been given.
  const changes = loaded === 'target' && copy.sharedColumns !== undefined;
  return selection.connection === engine && !isSliced(selection) && !changes && !(drives && keepsPosition(copy));
}

/** Returns the entry whose source computes the output, if any does. */
function nodeToPushTo(
  { at, expression, settings, aggregate, field }: Output,
  { nodes, home }: Relation,
): Node | undefined {
  const asked = settings?.mask !== undefined || (settings?.at === 'source' && !soleReference(expression));
  if (at !== 'source' || !asked || (home !== undefined && !settings.mask)) return undefined;
  if (aggregate) refuse(`${field}: an aggregate over several sources cannot have at: source`);
  const aliases = [...new Set(referencesIn(expression).map(({ alias }) => alias))];
  if (aliases.length > 1) {
    refuse(`${field}: it uses ${aliases.join(' and ')}, which are read apart, so no source can compute or mask it`);
  }
  const node = nodes.find(({ alias }) => alias === (aliases[0] ?? alias));
  if (node && 'step' in node && node.step.home === undefined) {
    refuse(`${field}: step ${node.alias} is made from several sources, so no source can compute or mask it`);
  }
  return node;
}

/** Places the masked outputs first, since each must keep its name, by which its secret is found. */
function masksFirst(outputs: Output[], expressionOf: (output: Output) => Expression): QueryColumn[] {
  const masked = new Map(
    outputs.flatMap((output) => (output.settings?.mask ? [[output, expressionOf(output)] as const] : [])),
  );
  return outputs.map((output) =>
    withoutSettings({ ...output, expression: masked.get(output) ?? expressionOf(output) }),
  );
}

/**
 * Refuses to let the engine compute with a masked column, since its raw value would have to be staged. A column that is
 * also listed unmasked may still be copied.
 */
function refuseUnmasking(outputs: Output[], onEngine: Output[], conditions: Condition[]): void {
  const users = [...conditions, ...onEngine.filter(({ expression }) => !soleReference(expression))];
  for (const { expression, field } of outputs.filter(({ settings }) => settings?.mask)) {
    const hides = ({ alias, column }: ColumnReference): boolean =>
      referencesIn(expression).some((masked) => masked.alias === alias && masked.column === column);
    const user = users.find((one) => referencesIn(one.expression).some(hides));
    if (!user) continue;
    const advice = conditions.includes(user) ? '' : '; compute it with at: source, or in a step';
    refuse(`${field}: it is masked, but ${user.field} needs its raw value, which would so be staged${advice}`);
  }
}

function rawOutput({ alias, column }: ColumnReference, field: string): Output {
  return { name: column, expression: [{ alias, column }], field, at: 'source' };
}

/** Maps an expression's references. An unqualified name stays unqualified only if it still means the same column. */
function rewrite(expression: Expression, moved: (reference: ColumnReference) => ColumnReference): Expression {
  return expression.map((part) => {
    if (typeof part === 'string') return part;
    const now = moved(part);
    return now.column === part.column ? { ...part, ...now } : now;
  });
}
