import { MillraceError, showTableName, type SourceDescription } from '#model';
import type { Destination } from './destination.js';

/**
 * Refuses a mapping between two tables with child tables, unless it says which rows it means. The children usually have
 * mappings of their own, and the parent's mapping would load their rows a second time, or remove them.
 */
export function refuseUnclearInheritance({ mapping, target }: Destination, source: SourceDescription): void {
  if (!source.isInherited || !target.isInherited || mapping.source.from) return;
  const { ownRowsOnly } = mapping.source;
  if (ownRowsOnly === false || (ownRowsOnly && mapping.target.ownRowsOnly !== undefined)) return;
  throw new MillraceError(
    'invalid_config',
    `other tables inherit from ${showTableName(target.table)} in both the source and the target; ` +
      'if they have mappings of their own, set source.ownRowsOnly and target.ownRowsOnly to true, ' +
      'and if this mapping is to load their rows into the parent, set source.ownRowsOnly to false',
  );
}
