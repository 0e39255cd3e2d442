import type { Column, TargetCapabilities } from '#model';

/** For a database that can change few types in place. Any other column stays as it is, and its values must fit. */
export function widensOnly(can: (from: Column, to: Column) => boolean): TargetCapabilities['fitIntoTable'] {
  return (column, table) => {
    const present = table.find(({ name }) => name === column.name);
    return !present || can(present, column) ? column : present;
  };
}
