import { MillraceError, showTableName, type SourceDescription } from '#model';
import type { Destination } from './destination.js';

/**
 * Where both tables have children, the children usually have mappings of their own. The parent's mapping would then
 * load their rows a second time, or remove them, so it must say which rows it means.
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
