import { destinationsOf, loadTypeOf, type Mapping, rulesOf, showTableName, targetKeyOf, targetTableOf } from '#model';

/** Notices mappings that undo each other, since each removes the rows that it did not load. */
export class ReplacedTables {
  private readonly replacers = new Map<string, Mapping[]>();

  /** Gives the warning, if any, that this mapping and one added before call for. */
  add(mapping: Mapping): string[] {
    return destinationsOf(mapping).flatMap((destination) =>
      destination.templates?.apply ? [] : this.addOne(destination),
    );
  }

  private addOne(mapping: Mapping): string[] {
    const emptiesFirst = loadTypeOf(mapping).replaces ?? (mapping.options?.beforeLoad ?? 'keep') !== 'keep';
    if (!emptiesFirst && rulesOf(mapping).ifAbsent === 'keep') return [];
    const key = targetKeyOf(mapping);
    const earlier = this.replacers.get(key) ?? [];
    this.replacers.set(key, [...earlier, mapping]);
    const rival = earlier.find(({ target }) => target.scope === undefined || mapping.target.scope === undefined);
    if (!rival) return [];
    const table = showTableName(targetTableOf(mapping));
    return [`"${rival.name}" and "${mapping.name}" both replace the rows of ${table}; give each a target.scope`];
  }
}
