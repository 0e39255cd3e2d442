import { isDeepStrictEqual } from 'node:util';
import {
  keepsPosition,
  loadTypeOf,
  type Mapping,
  MillraceError,
  onlyRemoves,
  rulesOf,
  showTableName,
  toleratesRepeatedRows,
  targetTableOf,
} from '#model';
import type { TargetTables } from './target-tables.js';

export interface MappingConflict {
  rival: string;
  message: string;
}

/** The other mappings that would undo this one's work, or whose work it would undo. */
export async function conflictsOf(mapping: Mapping, tables: TargetTables): Promise<MappingConflict[]> {
  const found: MappingConflict[] = [];
  for (const own of await tables.expand(mapping)) {
    for (const other of await tables.sharing(own, (candidate) => whyConflicting(candidate, own) !== undefined)) {
      found.push({ rival: other.name, message: whyConflicting(other, own) ?? '' });
    }
  }
  return found;
}

export async function refuseConflicts(mapping: Mapping, tables: TargetTables): Promise<void> {
  const [first] = await conflictsOf(mapping, tables);
  if (first) throw new MillraceError('invalid_config', first.message);
}

function readsSameTable({ source: a }: Mapping, { source: b }: Mapping): boolean {
  const nameOf = ({ schema, table = '' }: Mapping['source']): string =>
    showTableName({ schema, name: table }).toLowerCase();
  const [one, other] = [nameOf(a), nameOf(b)];
  // One of the two may name the default schema while the other leaves it out.
  const isSameName = one === other || one.endsWith(`.${other}`) || other.endsWith(`.${one}`);
  return a.connection === b.connection && isSameName && a.query === b.query && isDeepStrictEqual(a.from, b.from);
}

/** Says how two destinations with the same target table would undo each other's work, if they would. */
function whyConflicting(a: Mapping, b: Mapping): string | undefined {
  const table = showTableName(targetTableOf(b));
  const bothHaveOrigins = a.target.originColumn !== undefined && a.target.originColumn === b.target.originColumn;
  if (bothHaveOrigins && !readsSameTable(a, b)) return undefined;
  // Two mappings of one source table have the same origin value, so the origin column does not keep their rows apart.
  const scopeOf = ({ target }: Mapping): string | undefined =>
    target.scope?.trim() ?? (bothHaveOrigins ? undefined : target.originColumn);
  if (removesOtherRows(a) && removesOtherRows(b)) {
    const [scope, otherScope] = [scopeOf(a), scopeOf(b)];
    if (scope !== undefined && otherScope !== undefined && scope !== otherScope) return undefined;
    return (
      `"${a.name}" and "${b.name}" both replace the rows of ${table}, so each would remove the other's; ` +
      'give each a target.scope or a target.table of its own'
    );
  }
  const [remover, adder] = removesOtherRows(a) ? [a, b] : [b, a];
  if (!removesOtherRows(remover) || scopeOf(remover) !== undefined) return undefined;
  // A load that reads everything brings its rows back with its next run.
  if (!keepsPosition(adder) || onlyRemoves(rulesOf(adder)) || adder.templates?.apply) return undefined;
  const filtersOf = ({ source, filter }: Mapping): string => [source.filter, filter].join('');
  const hasAllRows = readsSameTable(remover, adder) && ['', filtersOf(adder)].includes(filtersOf(remover));
  if (hasAllRows && toleratesRepeatedRows(adder)) return undefined;
  return hasAllRows
    ? `"${remover.name}" replaces the rows of ${table}, and "${adder.name}" would then add its newest rows a second time; ` +
        `give "${adder.name}" a load that merges by key, or a target.table of its own`
    : `"${remover.name}" replaces the rows of ${table}, and "${adder.name}" would never load again those that it had added; ` +
        `give "${remover.name}" a target.scope, or a target.table of its own`;
}

/**
 * Whether the load removes rows that it did not read. A change feed does whenever it compares its table, and an
 * apply template replaces what the load type would do.
 */
function removesOtherRows(mapping: Mapping): boolean {
  if ((mapping.options?.beforeLoad ?? 'keep') !== 'keep') return true;
  if (mapping.templates?.apply) return false;
  return (
    loadTypeOf(mapping).replaces ?? (rulesOf(mapping).ifAbsent !== 'keep' || rulesOf(mapping).ifDeleted !== undefined)
  );
}
