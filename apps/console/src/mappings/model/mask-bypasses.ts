import { type Fields, listIn, textIn } from '../../forms/paths';
import { type Outline, outlineOf } from './outline';
import type { Output, OutputColumn } from './outputs';
import { isSameName, type Relation, resolve, resolvePlain } from './relations';
import { namesIn } from './sql-names';

/** A `column` of a target that has no mask, and is made from what the column `masked` hides. */
export interface Bypass {
  masked: string;
  column: string;
}

/** A column of a table. Its `table` is missing where only a database could tell which has it. */
interface Origin {
  table?: string;
  column: string;
}

interface Hidden {
  masked: string;
  origin: Origin;
}

const COUNT = /^count\([^()]*\)$/i;

/**
 * Finds the columns by which `draft` gets round a mask, as through an expression, a step or a second read of the table,
 * unless `stored` did so already. It asks no database.
 */
export function newBypasses(stored: Fields, draft: Fields): Bypass[] {
  const [before, after] = [new Origins(stored), new Origins(draft)];
  const wereHidden = before.targets.flatMap((target) => before.hiddenIn(target));
  const found = after.targets.flatMap((target) =>
    // One target may be meant to get what another masks, so a new mask counts only in its own.
    [...wereHidden, ...after.hiddenIn(target)].flatMap(({ masked, origin }) => {
      const wasHidden = wereHidden.some((one) => isAlike(one.origin, origin));
      const known = wasHidden ? before.rawUsesOf(origin) : [];
      if (after.rawUsesOf(origin).length <= known.length) return [];
      const columns = after.rawUsesOf(origin, [target]);
      const added = columns.filter((column) => !known.includes(column));
      return (added.length > 0 ? added : columns).map((column) => ({ masked, column }));
    }),
  );
  return [...new Map(found.map((bypass) => [bypass.column, bypass])).values()];
}

function isAlike(a: Origin, b: Origin): boolean {
  return isSameName(a.column, b.column) && (!a.table || !b.table || isSameName(a.table, b.table));
}

/** Follows the columns of a mapping's targets back to those of its tables. */
class Origins {
  readonly targets: Output[];
  private readonly outline: Outline;
  private readonly known = new Map<OutputColumn, Origin[]>();

  constructor(private readonly mapping: Fields) {
    this.outline = outlineOf(mapping, { quotes: {}, tables: {} });
    this.targets = this.outline.outputs.filter(({ path }) => path.startsWith('target'));
  }

  hiddenIn({ columns, relation }: Output): Hidden[] {
    return columns
      .filter(({ settings }) => settings.mask)
      .flatMap((column) => this.ofColumn(relation, column).map((origin) => ({ masked: column.name, origin })));
  }

  /** Names the columns without a mask that are made from this one. */
  rawUsesOf(origin: Origin, targets = this.targets): string[] {
    return targets.flatMap((target) => {
      const users = target.columns.filter(
        (column) => !column.settings.mask && this.ofColumn(target.relation, column).some((one) => isAlike(one, origin)),
      );
      return [...users.map(({ name }) => name), ...(this.passesUnlisted(target, origin) ? [origin.column] : [])];
    });
  }

  private passesUnlisted({ passesThrough, relation, listPath }: Output, { column }: Origin): boolean {
    if (!passesThrough || relation.entries[0]?.step !== undefined) return false;
    return ![...listIn(this.mapping, 'columns'), ...listIn(this.mapping, listPath)].some((settings) => {
      const read = textIn(settings, 'sourceColumn');
      const names = [textIn(settings, 'name'), read && resolvePlain(relation, read)?.column];
      return names.some((name) => isSameName(name, column));
    });
  }

  private ofColumn(relation: Relation, column: OutputColumn): Origin[] {
    const known = this.known.get(column);
    if (known) return known;
    // A draft's steps may make a cycle.
    this.known.set(column, []);
    const { name, settings } = column;
    const [expression, read] = [textIn(settings, 'expression'), textIn(settings, 'sourceColumn') ?? name];
    const origins =
      expression === undefined
        ? this.ofReference(relation, resolvePlain(relation, read) ?? { column: read }, new Set())
        : this.ofSql(relation, expression, new Set());
    this.known.set(column, origins);
    return origins;
  }

  /** `seen` has the paths of the computed fields that have been followed. */
  private ofSql(relation: Relation, sql: string, seen: Set<string>, within?: string): Origin[] {
    if (COUNT.test(sql.trim())) return [];
    return namesIn(sql, sql.includes('`') ? '`' : '"').flatMap((name) =>
      this.ofReference(relation, resolve(relation, name, within) ?? { column: name.name }, seen),
    );
  }

  private ofReference(
    relation: Relation,
    { owner, column }: { owner?: string; column: string },
    seen: Set<string>,
  ): Origin[] {
    const field = relation.computed.find(({ path }) => path === owner);
    if (field) {
      return seen.has(field.path) ? [] : this.ofSql(relation, field.expression ?? '', seen.add(field.path), field.path);
    }
    const entry = relation.entries.find(({ path }) => path === owner);
    const step = this.outline.outputs.find(({ path }) => path === entry?.step);
    if (!step)
      return [
        {
          table: textIn(entry?.fields ?? {}, 'table')
            ?.split('.')
            .at(-1),
          column,
        },
      ];
    return step.columns
      .filter(({ name }) => isSameName(name, column))
      .flatMap((one) => this.ofColumn(step.relation, one));
  }
}
