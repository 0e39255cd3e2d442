import { type Fields, isFields, listIn, type Path, textIn, valueAt } from '../../forms/paths';
import { type Facts, factsAt, type TableFacts, targetPlace } from './facts';
import { isSameName, named, type Reference, referencesIn, type Relation, resolvePlain } from './relations';
import { namesIn } from './sql-names';

/** What has columns made for it: a target or a step. */
export interface Output {
  /** `target`, or the path of an item of `targets` or `steps`. */
  path: Path;
  fields: Fields;
  relation: Relation;
  /** Where its own columns are listed. */
  listPath: Path;
  /** Where its `onlyListedColumns` is. A step has only listed columns anyway. */
  onlyListedPath?: Path;
  /** The columns that it gets, whether they are listed for it, listed for all targets, or pass through. */
  columns: OutputColumn[];
  /** Whether the columns of the mapping as a whole lie under its own. */
  hasShared: boolean;
  passesThrough: boolean;
  isAggregated: boolean;
  facts?: TableFacts;
}

export interface OutputColumn {
  name: string;
  /** With those of the mapping's column that it builds on. */
  settings: Fields;
  /** Its index in the output's own list. */
  own?: number;
  /** Where it is listed, unless it passes through. */
  path?: Path;
  uses: Reference[];
  /** Whether it takes one column as it is. */
  isCopy: boolean;
}

type Listed = Pick<OutputColumn, 'name' | 'settings' | 'own' | 'path'>;

export function outputsOf(draft: Fields, relations: Relation[], facts: Facts): Output[] {
  return relations.flatMap((relation): Output[] => {
    const { path } = relation;
    if (path !== 'source') {
      const listPath = `${path}.columns`;
      const fields = valueAt(draft, path);
      const step = { path, fields: isFields(fields) ? fields : {}, relation, listPath, hasShared: false };
      return [{ ...step, ...columnsOf(listedAt(draft, listPath), relation, true) }];
    }
    const shared = listedAt(draft, 'columns');
    const targets = listIn(draft, 'targets');
    const ofTarget = (fields: Fields): Pick<Output, 'fields' | 'relation' | 'facts'> => ({
      ...{ fields, relation },
      facts: factsAt(facts, targetPlace(fields, draft)),
    });
    if (targets.length === 0) {
      const paths = { path: 'target', listPath: 'columns', onlyListedPath: 'onlyListedColumns', hasShared: false };
      const columns = columnsOf(shared, relation, draft.onlyListedColumns === true);
      return [{ ...paths, ...ofTarget(isFields(draft.target) ? draft.target : {}), ...columns }];
    }
    return targets.map((fields, index) => {
      const at = `targets.${index}`;
      const listed = merged(shared, listedAt(draft, `${at}.columns`), fields.onlyListedColumns === true);
      return {
        ...{ path: at, listPath: `${at}.columns`, onlyListedPath: `${at}.onlyListedColumns` },
        ...{ hasShared: shared.length > 0, ...ofTarget(fields) },
        ...columnsOf(listed, relation, (fields.onlyListedColumns ?? draft.onlyListedColumns) === true),
      };
    });
  });
}

function listedAt(draft: Fields, path: Path): Listed[] {
  return listIn(draft, path).flatMap((settings, own) =>
    typeof settings.name === 'string' ? { name: settings.name, settings, own, path: `${path}.${own}` } : [],
  );
}

function readBy({ name, settings }: Listed): string {
  return textIn(settings, 'sourceColumn') ?? name;
}

/** Lays a target's own columns over the mapping's, by the rules of a run. */
function merged(shared: Listed[], own: Listed[], onlyOwn: boolean): Listed[] {
  const baseOf = (column: Listed): Listed | undefined =>
    shared.find(({ name }) => isSameName(name, column.settings.expression ? column.name : readBy(column)));
  const merge = (column: Listed): Listed => {
    const base = baseOf(column);
    if (!base) return column;
    if (column.settings.expression !== undefined)
      return { ...column, settings: { mask: base.settings.mask, ...column.settings } };
    const sourceColumn = base.settings.expression === undefined ? readBy(base) : undefined;
    return { ...column, settings: { ...base.settings, enabled: undefined, ...column.settings, sourceColumn } };
  };
  if (onlyOwn) return own.map(merge);
  const bases = own.map(baseOf);
  const inPlace = shared.flatMap((base) => {
    const instead = own.filter((_, index) => bases[index] === base);
    return instead.length > 0 ? instead.map(merge) : { ...base, own: undefined };
  });
  return [...inPlace, ...own.filter((_, index) => !bases[index])];
}

function columnsOf(
  listed: Listed[],
  relation: Relation,
  onlyListed: boolean,
): Pick<Output, 'columns' | 'passesThrough' | 'isAggregated'> {
  const isAggregated = listed.some(({ settings }) => settings.aggregate === true);
  const [source, another] = relation.entries;
  const passesThrough = !onlyListed && !isAggregated && source !== undefined && another === undefined;
  const resolved = listed.map((column) => ({ ...column, ...usesOf(column, relation) }));
  // A listed column replaces the source's column that it reads or whose name it has.
  const placed = (passesThrough ? (source.columns ?? []) : []).flatMap(({ name }): OutputColumn[] => {
    const instead = resolved.filter(({ settings, uses: [used], ...column }) =>
      settings.expression === undefined
        ? column.name === name || (used?.column === name && used.owner === source?.path)
        : isSameName(column.name, name) && named(column.name, source?.columns)?.name === name,
    );
    const uses = [{ owner: source?.path ?? '', column: name }];
    return instead.length > 0 ? instead : [{ name, settings: {}, uses, isCopy: true }];
  });
  const columns = [...new Set([...placed, ...resolved])].filter(({ settings }) => settings.enabled !== false);
  return { columns, passesThrough, isAggregated };
}

function usesOf(column: Listed, relation: Relation): Pick<OutputColumn, 'uses' | 'isCopy'> {
  const expression = textIn(column.settings, 'expression')?.trim();
  if (expression === undefined) return { uses: [resolvePlain(relation, readBy(column)) ?? []].flat(), isCopy: true };
  const uses = referencesIn(relation, expression);
  const [first] = namesIn(expression, relation.quote);
  return { uses, isCopy: uses.length === 1 && first?.start === 0 && first.end === expression.length };
}
