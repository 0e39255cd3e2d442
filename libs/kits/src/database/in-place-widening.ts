import type { Column, TargetCapabilities } from '#model';

/**
 * Implements `fitIntoTable` for a database that can change only a few types in place. Any other column keeps its type,
 * and its values must fit.
 */
export function widensOnly(can: (from: Column, to: Column) => boolean): TargetCapabilities['fitIntoTable'] {
  return (column, table) => {
    const present = table.find(({ name }) => name === column.name);
    return !present || can(present, column) ? column : present;
  };
}
